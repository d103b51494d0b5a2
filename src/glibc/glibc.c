// The order of the steps, and the hand-over of their results to the index.
#include <heapcore/glibc/glibc.h>

#include "glibc/malloc.h"
#include "glibc/threads.h"

#include <heapcore/util/work.h>

#include <elf.h>

// Until an arena says otherwise: enough to walk a heap whose arena was cut off.
static const struct hc_arena_layout no_layout = {.alignment = 16};

static void hand_over_run(struct hc_glibc *glibc, struct hc_glibc_run *run)
{
	struct hc_heap *heap = glibc->heap;
	struct hc_glibc_arena *arena = &glibc->arenas.items[run->arena];
	HC_FREE_VEC hc_ranges own = {0};

	HC_PUSH(&heap->regions, run->region);
	hc_ranges_subtract(run->memory, &run->foreign, &own);
	HC_EACH(range, &own)
		HC_PUSH(&heap->claims, {*range, HC_CLAIM_ARENA, run->arena});
	HC_EACH(range, &run->lost)
		HC_PUSH(&heap->lost, *range);
	HC_EACH(fault, &run->faults)
		HC_PUSH(&arena->faults, *fault);
	if (run->top && arena->walked_top != arena->top)
		arena->walked_top = run->top;
	if (!arena->is_main)
		arena->found_mem += hc_range_size(run->memory);
}

static void *find(const struct hc_heap_builder *builder)
{
	struct hc_glibc *glibc = HC_NEW(struct hc_glibc);
	struct hc_heap *heap = builder->own;
	const struct hc_core *core = builder->process->core;

	*glibc = (struct hc_glibc){.process = builder->process,
				   .core = core,
				   .mem = &core->mem,
				   .heap = heap,
				   .earlier = builder->earlier,
				   .caveats = builder->caveats,
				   .word = core->mem.word,
				   .alignment = no_layout.alignment,
				   .smallest = 4 * core->mem.word,
				   .page = HC_MAX(hc_core_auxv(core, AT_PAGESZ), HC_PAGE)};
	hc_progress_begin("finding the arenas", 0);
	hc_glibc_find_arenas(glibc);
	if (!glibc->layout)
		glibc->layout = &no_layout;

	hc_glibc_read_abort_message(glibc);
	HC_EACH(thread, &core->threads)
		glibc->busy_threads += hc_thread_is_busy(glibc, thread);
	HC_EACH(arena, &glibc->arenas) {
		if (!arena->is_main)
			continue;
		hc_glibc_read_parameters(glibc, arena);
		HC_PUSH(&heap->claims, {{arena->address, arena->address + arena->size},
					HC_CLAIM_STATE,
					arena - glibc->arenas.items});
	}
	hc_glibc_find_main_runs(glibc);
	hc_glibc_walk_runs(glibc);
	HC_EACH(run, &glibc->runs)
		hand_over_run(glibc, run);
	hc_ranges_normalize(&heap->lost);
	if (glibc->arenas.count)
		hc_glibc_find_mapped(glibc);
	return glibc;
}

static void set_free(struct hc_heap *heap, hc_id id)
{
	hc_bit_clear(heap->used, id);
	hc_bit_set(heap->free, id);
}

static void classify_run(struct hc_glibc *glibc, const struct hc_glibc_run *run)
{
	struct hc_heap *heap = glibc->heap;
	const struct hc_region *region = hc_heap_region(heap, run->region.range.start);

	if (!region || region->cells != run->region.cells)
		return;
	HC_EACH_BIT(position, run->binned.items, 64 * run->binned.count)
		set_free(heap, region->first_id + position);
	if (run->top)
		set_free(heap, region->first_id + region->count - 1);
	HC_EACH(position, &run->fillers) {
		hc_bit_clear(heap->used, region->first_id + *position);
		hc_bit_clear(heap->free, region->first_id + *position);
	}
}

// The kernel leaves out a mapping that was never touched, as the end of a heap with huge pages is.
// Nothing is lost with the inside of a free chunk.
static bool lacks_more_than_free_space(const struct hc_glibc *glibc, const struct hc_glibc_run *run)
{
	const struct hc_heap *heap = glibc->heap;
	const struct hc_mem *mem = glibc->mem;

	for (uint64_t at = run->memory.start; at < run->memory.end;) {
		size_t index = HC_RANGE_INDEX(&mem->spans, at);
		struct hc_range next = index < mem->spans.count
					       ? mem->spans.items[index].range
					       : (struct hc_range){UINT64_MAX, UINT64_MAX};
		struct hc_range absent = {at, HC_MIN(next.start, run->memory.end)};
		hc_id id = hc_heap_find(heap, at);
		if (hc_glibc_absent(glibc, absent) &&
		    (!hc_heap_is_free(heap, id) || id != hc_heap_find(heap, absent.end - 1) ||
		     id != hc_heap_find(heap, at - glibc->smallest)))
			return true;
		at = next.end;
	}
	return false;
}

// A thread's TLS names the arena that it last used.
static void describe_arenas(struct hc_glibc *glibc)
{
	struct hc_heap *heap = glibc->heap;
	HC_AUTO_MAP index_of = {0};

	HC_EACH(arena, &glibc->arenas) {
		*hc_map_at(&index_of, arena->address) = heap->arenas.count;
		HC_PUSH(&heap->arenas, {.address = arena->address,
					.is_main = arena->is_main,
					.size = arena->found_mem});
	}
	HC_EACH(storage, &glibc->process->storage) {
		struct hc_words words = {.mem = glibc->mem, .rest = storage->range};
		while (storage->thread && hc_words_next(&words)) {
			const uint64_t *index =
				words.value ? hc_map_find(&index_of, words.value) : NULL;
			hc_u32s *tids = index ? &heap->arenas.items[*index].tids : NULL;
			if (tids && (!tids->count || HC_LAST(tids) != storage->thread->tid))
				HC_PUSH(tids, storage->thread->tid);
		}
	}
	HC_EACH(arena, &heap->arenas)
		HC_SORT(&arena->tids, hc_compare_u32);
}

static void classify(void *state)
{
	struct hc_glibc *glibc = state;

	glibc->in_fast_bins = hc_bitmap_create(glibc->heap->count);
	HC_EACH(run, &glibc->runs) {
		classify_run(glibc, run);
		if (run->is_incomplete && lacks_more_than_free_space(glibc, run))
			glibc->lacks_memory = glibc->arenas.items[run->arena].is_incomplete = true;
	}
	describe_arenas(glibc);
	if (glibc->lacks_memory && !glibc->core->missing_bytes)
		hc_caveats_gap(
			glibc->caveats,
			"part of the heap was left out of the dump, by MADV_DONTDUMP%s or by the "
			"filter; use 'heapcore --pid PID', or put 0x33 in "
			"/proc/PID/coredump_filter",
			glibc->core->writer == HC_WRITER_KERNEL ? "" : ", by mprotect(PROT_NONE)");
	if (glibc->arenas.count) {
		hc_glibc_check_bins(glibc);
		hc_glibc_read_caches(glibc);
		hc_glibc_pin_in_transit(glibc);
		hc_glibc_judge_arenas(glibc);
	}
}

static void destroy(void *state)
{
	struct hc_glibc *glibc = state;

	HC_EACH(run, &glibc->runs) {
		free(run->binned.items);
		free(run->fillers.items);
		free(run->lost.items);
		free(run->foreign.items);
		free(run->faults.items);
	}
	HC_EACH(arena, &glibc->arenas)
		hc_faults_settle(glibc, &arena->faults, true);
	free(glibc->runs.items);
	free(glibc->arenas.items);
	free(glibc->in_fast_bins);
	free(glibc->abort.message);
	free(glibc);
}

static struct hc_abort_message abort_message(const void *state)
{
	const struct hc_glibc *glibc = state;

	return (struct hc_abort_message){
		glibc->abort.message, hc_allocator_glibc.name, glibc->abort.meaning,
		glibc->abort.state == HC_BLOCK_UNKNOWN ? 0 : glibc->abort.pointer};
}

const struct hc_allocator_ops hc_allocator_glibc = {
	.name = "glibc",
	.find = find,
	.classify = classify,
	.destroy = destroy,
	.requests_for = hc_glibc_requests_for,
	.where_free = hc_glibc_where_free,
	.remains = hc_glibc_remains,
	.account = hc_glibc_account,
	.abort_message = abort_message,
	.explain_abort = hc_glibc_explain_abort,
};
