// Takes free blocks off lists and caches, and judges what does not add up.
//
// The quick paths of these allocators take no lock, so nothing shows an update in progress. A fault
// is therefore called damage only where no thread can have been inside the allocator.
#include <heapcore/slabs/slabs.h>

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#include <inttypes.h>

enum {
	MOST_FAULTS = 1000
};

static void add_fault(struct hc_slabs *slabs, struct hc_damage fault)
{
	if (slabs->faults.count < MOST_FAULTS)
		HC_PUSH(&slabs->faults, fault);
	else
		free(fault.message);
}

void hc_slabs_note_bad_entry(struct hc_slabs *slabs, const struct hc_free_entry *entry)
{
	const struct hc_heap *heap = slabs->heap;
	hc_id id = hc_heap_find_start(heap, entry->block);
	struct hc_range slot = {entry->slot, entry->slot + slabs->mem->word};
	hc_id holder = hc_heap_find(heap, entry->slot), around = hc_heap_find(heap, entry->block);

	if (hc_heap_is_free(heap, id))
		add_fault(slabs,
			  (struct hc_damage){{entry->block, entry->block},
					     HC_DAMAGE_DOUBLE_FREE,
					     entry->block,
					     hc_format("the block at 0x%" PRIx64
						       " is in %s of %s's, and was free already",
						       entry->block, entry->list, slabs->name)});
	else if (hc_heap_is_free(heap, holder))
		add_fault(slabs,
			  (struct hc_damage){slot, HC_DAMAGE_WRITE_AFTER_FREE,
					     hc_heap_get(heap, holder).address,
					     hc_format("the free block at 0x%" PRIx64
						       ", in %s of %s's, links to 0x%" PRIx64
						       ", which is no block of that list; it was "
						       "written after it was "
						       "freed, or the block before it overflowed",
						       entry->slot, entry->list, slabs->name,
						       entry->block)});
	else if (around != HC_NO_ID)
		add_fault(slabs, (struct hc_damage){
					 {entry->block, entry->block},
					 HC_DAMAGE_INVALID_FREE,
					 hc_heap_get(heap, around).address,
					 hc_format("%s of %s's holds 0x%" PRIx64 ", which is %s",
						   entry->list, slabs->name, entry->block,
						   id == HC_NO_ID ? "inside a block"
								  : "a block of another size")});
	else
		add_fault(slabs,
			  (struct hc_damage){slot, HC_DAMAGE_WILD_WRITE, 0,
					     hc_format("%s of %s's holds 0x%" PRIx64
						       ", which is no block",
						       entry->list, slabs->name, entry->block)});
}

bool hc_slabs_take_entry(struct hc_slabs *slabs, const struct hc_free_entry *entry)
{
	struct hc_heap *heap = slabs->heap;
	const struct hc_region *region = hc_heap_region(heap, entry->block);
	hc_id id = region && hc_region_starts_at(region, entry->block)
			   ? hc_region_id(region, entry->block)
			   : HC_NO_ID;

	if (!hc_heap_is_used(heap, id) ||
	    (entry->size && entry->size != (region->stride ?: hc_range_size(region->range)))) {
		hc_slabs_note_bad_entry(slabs, entry);
		return false;
	}
	hc_slabs_set_free(heap, id);
	if (entry->is_in_cache)
		hc_bit_set(heap->thread_cached, id);
	if (entry->tid)
		*hc_map_at(&heap->caching_threads, entry->block) = entry->tid;
	return true;
}

// Each block is taken only once, which bounds the walk.
uint64_t hc_slabs_take_list(struct hc_slabs *slabs, struct hc_free_entry head)
{
	uint64_t taken = 0;

	for (; head.block && !hc_cancelled() && hc_slabs_take_entry(slabs, &head); taken++) {
		head.slot = head.block;
		head.block = hc_mem_peek(slabs->mem, head.slot);
	}
	return taken;
}

// Allocators call libc to lock, to clear, and to get and return pages; and the vDSO for the time.
static bool may_work_at(const struct hc_slabs *slabs, uint64_t pc)
{
	const struct hc_module *module = hc_core_module(slabs->core, pc);

	if (!module)
		return false;
	HC_EACH(own, &slabs->modules)
		if (*own == module)
			return true;
	return hc_module_is_libc(module) || module->name[0] == '[' ||
	       hc_starts_with(module->name, "libpthread");
}

static bool waits_for_its_lock(const struct hc_slabs *slabs, const struct hc_thread *thread)
{
	uint64_t lock = thread->registers[slabs->core->arch->first_argument];

	HC_EACH(module, &slabs->modules)
		if (hc_range_has((*module)->data, lock))
			return true;
	return HC_RANGE_FIND(&slabs->records, lock);
}

bool hc_slabs_thread_is_busy(const struct hc_slabs *slabs, const struct hc_thread *thread)
{
	const struct hc_core *core = slabs->core;
	const struct hc_interruption *interruption =
		&slabs->process->interruptions[thread - core->threads.items];

	if (interruption->was_working && may_work_at(slabs, interruption->pc))
		return true;
	if ((core->crashed && thread == core->threads.items) || !may_work_at(slabs, thread->pc))
		return false;
	return core->arch->activity(slabs->mem, thread->registers) == HC_RUNS ||
	       waits_for_its_lock(slabs, thread);
}

// While a large block is being taken or returned, a thread may know it only by its descriptor.
static void pin_in_transit(struct hc_slabs *slabs)
{
	enum {
		FRAMES_OF_ALLOCATOR = 1024
	};
	const struct hc_core *core = slabs->core;
	HC_AUTO_MAP held = {0};

	HC_EACH(thread, &core->threads) {
		if (!hc_slabs_thread_is_busy(slabs, thread))
			continue;
		struct hc_range saved =
			slabs->process->interruptions[thread - core->threads.items].registers;
		uint64_t sp = slabs->process->interruptions[thread - core->threads.items].sp;
		struct hc_range ranges[] = {
			{thread->sp, thread->sp + FRAMES_OF_ALLOCATOR},
			saved,
			{sp, hc_range_size(saved) ? sp + FRAMES_OF_ALLOCATOR : sp}};
		for (unsigned i = 0; i < core->arch->register_count; i++)
			hc_map_at(&held, thread->registers[i]);
		for (size_t i = 0; i < HC_LENGTH(ranges); i++)
			for (struct hc_words words = {.mem = slabs->mem, .rest = ranges[i]};
			     hc_words_next(&words);)
				hc_map_at(&held, words.value);
	}
	HC_EACH(run, &slabs->runs) {
		hc_id id = held.count && run->count == 1 && hc_map_find(&held, run->record)
				   ? hc_heap_find(slabs->heap, run->first)
				   : HC_NO_ID;
		if (hc_heap_is_used(slabs->heap, id))
			HC_PUSH(&slabs->heap->pins, {id, NULL});
	}
}

void hc_slabs_judge(struct hc_slabs *slabs)
{
	size_t count = slabs->faults.count + slabs->mismatches;
	bool is_busy = false;

	pin_in_transit(slabs);
	// What is missing from the core explains any fault, and has been said.
	if (!count || !hc_caveats_reliable(slabs->caveats))
		return;
	HC_EACH(thread, &slabs->core->threads)
		is_busy = is_busy || hc_slabs_thread_is_busy(slabs, thread);
	if (is_busy) {
		slabs->heap->in_flux = true;
		hc_caveats_gap(
			slabs->caveats,
			"%s is in flux in %zu place%s: the core caught a thread in the middle "
			"of an update; take another core, or use 'heapcore --pid PID', which "
			"tries again by itself",
			slabs->name, count, hc_plural(count));
	} else if (slabs->faults.count) {
		HC_EACH(fault, &slabs->faults)
			HC_PUSH(&slabs->heap->damage, *fault);
		slabs->faults.count = 0;
	} else {
		hc_caveats_gap(
			slabs->caveats,
			"%s's own counts disagree with its heap in %zu place%s, so its state "
			"is damaged or its layout is unknown; take the core again",
			slabs->name, count, hc_plural(count));
	}
}
