// The order of the steps, and what tcmalloc's policy means for the answers.
#include <heapcore/tcmalloc/tcmalloc.h>

#include "tcmalloc/state.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	SMALLEST_DATA = 256 << 10, // the root of the map and the central lists
	MOST_FRAMES = 256
};

struct hc_tcmalloc {
	struct hc_slabs slabs;
	HC_VEC(struct hc_tc_copy) copies;
};

static void destroy(void *state)
{
	struct hc_tcmalloc *tcmalloc = state;

	HC_EACH(copy, &tcmalloc->copies)
		free(copy->caches.items);
	free(tcmalloc->copies.items);
	hc_slabs_deinit(&tcmalloc->slabs);
	free(tcmalloc);
}

static void add_copy(struct hc_tcmalloc *tcmalloc, const struct hc_module *module)
{
	struct hc_slabs *slabs = &tcmalloc->slabs;
	struct hc_tc_copy copy = {.module = module};

	if (tcmalloc->copies.count == UINT8_MAX || !hc_tc_find_variables(slabs, &copy))
		return;
	if (strstr(module->name, "tcmalloc") && strstr(module->name, "_debug"))
		hc_caveats_gap(
			slabs->caveats,
			"%s wraps each block and holds freed ones back, which heapcore does "
			"not follow; run the program with the library that is not for debugging",
			module->name);
	hc_slabs_add_variables(slabs, module, copy.root);
	hc_slabs_add_variables(slabs, module,
			       (struct hc_range){copy.central_lists,
						 copy.central_lists + (uint64_t)copy.class_count *
									      HC_TC_CENTRAL_SIZE});
	hc_tc_add_spans(slabs, &copy, tcmalloc->copies.count);
	HC_PUSH(&tcmalloc->copies, copy);
}

static void *find(const struct hc_heap_builder *builder)
{
	struct hc_tcmalloc *tcmalloc = HC_NEW(struct hc_tcmalloc);
	struct hc_slabs *slabs = &tcmalloc->slabs;

	*slabs = hc_slabs_begin(builder, hc_allocator_tcmalloc.name);
	HC_EACH(module, &slabs->core->modules)
		if (slabs->mem->word == 8 && hc_module_may_hold(module, 1, SMALLEST_DATA))
			add_copy(tcmalloc, module);
	if (!slabs->records.count) {
		destroy(tcmalloc);
		return NULL;
	}
	HC_EACH(copy, &tcmalloc->copies)
		hc_tc_add_records(slabs, copy, copy - tcmalloc->copies.items);
	hc_slabs_publish(slabs, false);
	return tcmalloc;
}

// Up to 2.10, tcmalloc replaces an object that it made at startup, and keeps no pointer to that. It
// is among the first blocks of the smallest class, and holds only the address of its methods'
// table.
static void pin_startup_object(struct hc_slabs *slabs, const struct hc_tc_copy *copy)
{
	struct hc_heap *heap = slabs->heap;
	// In a program that has it linked in, any of the program's own objects looks the same.
	uint32_t searched = copy->module->is_executable ? 16 : UINT32_MAX;

	HC_EACH(run, &slabs->runs) {
		if (run->size != copy->sizes[1])
			continue;
		size_t first = hc_heap_find(heap, run->first);
		HC_EACH_ALLOCATION(block, heap, heap->used, first,
				   first + HC_MIN(run->count, searched)) {
			if (hc_range_has(copy->module->range,
					 hc_allocation_word(heap, &block, 0))) {
				HC_PUSH(&heap->pins, {block.id, "tcmalloc's own object"});
				return;
			}
		}
		if (copy->module->is_executable || hc_cancelled())
			return;
	}
}

static void classify(void *state)
{
	struct hc_tcmalloc *tcmalloc = state;

	hc_slabs_free_idle_runs(&tcmalloc->slabs);
	HC_EACH(copy, &tcmalloc->copies) {
		hc_tc_free_blocks(&tcmalloc->slabs, copy, copy - tcmalloc->copies.items);
		pin_startup_object(&tcmalloc->slabs, copy);
	}
	hc_slabs_judge(&tcmalloc->slabs);
}

static struct hc_range requests_for(const void *state, const struct hc_allocation *allocation)
{
	const struct hc_tcmalloc *tcmalloc = state;
	const struct hc_tc_copy *copy = tcmalloc->copies.items;
	uint64_t size = allocation->size, page = 1U << copy->page_shift;
	size_t smaller = hc_count_up_to(copy->sizes, copy->class_count, sizeof(uint64_t), size - 1);

	if (!allocation->region->stride) {
		// A sampled block takes whole pages too, whatever its class.
		uint64_t least = size - HC_MIN(page, size);
		if (smaller < copy->class_count)
			least = HC_MIN(least, copy->sizes[smaller - 1]);
		return (struct hc_range){least + 1, size + 1};
	}
	return (struct hc_range){smaller > 1 ? copy->sizes[smaller - 1] + 1 : 0, size + 1};
}

static const char *where_free(const void *state, const struct hc_allocation *allocation)
{
	const struct hc_tcmalloc *tcmalloc = state;

	return hc_slabs_state_at(&tcmalloc->slabs, allocation->address) == HC_RUN_ACTIVE
		       ? "in the central cache"
		       : "a span in the page heap";
}

static void account(const void *state, struct hc_account *account, struct hc_arena_memory *arenas)
{
	const struct hc_tcmalloc *tcmalloc = state;
	struct hc_slab_totals totals = hc_slabs_account(&tcmalloc->slabs, account, arenas);

	hc_account_add_free(account, "free_cached", "in threads' caches", totals.cached);
	hc_account_add_free(account, "free_page_heap", "in the page heap",
			    totals.bytes[HC_RUN_DIRTY]);
	if (totals.is_worth_trimming)
		HC_PUSH(&account->advice,
			hc_format("MallocExtension_ReleaseFreeMemory() would give back about %s of "
				  "free "
				  "spans that are still resident; TCMALLOC_RELEASE_RATE=10 gives "
				  "them "
				  "back sooner, and TCMALLOC_AGGRESSIVE_DECOMMIT=1 at once.",
				  hc_human_size(totals.trimmable).text));
}

// In place of a free list, a sampled span has  the request | the number of frames | the frames.
static void list_samples(const void *state, struct hc_samples *out)
{
	const struct hc_tcmalloc *tcmalloc = state;
	const struct hc_mem *mem = tcmalloc->slabs.mem;

	HC_EACH(run, &tcmalloc->slabs.runs) {
		if (run->count != 1 ||
		    !(hc_mem_peek32(mem, run->record + HC_TC_SPAN_OUT) >> 24 & HC_TC_SAMPLED))
			continue;
		uint64_t stack = hc_mem_peek(mem, run->record + HC_TC_SPAN_LIST);
		uint64_t depth = hc_mem_peek(mem, stack + 8);
		if (depth && depth <= MOST_FRAMES)
			HC_PUSH(&out->list, {run->first,
					     hc_mem_peek(mem, stack),
					     {stack + 16, stack + 16 + 8 * depth},
					     tcmalloc->copies.items[run->copy].module});
	}
}

const struct hc_allocator_ops hc_allocator_tcmalloc = {
	.name = "tcmalloc",
	.find = find,
	.classify = classify,
	.destroy = destroy,
	.requests_for = requests_for,
	.where_free = where_free,
	.account = account,
	.list_samples = list_samples,
	.unchecked =
		"tcmalloc has no headers, so an overflow or a write after free shows only where "
		"it hits the first word of a free block",
	.leaves_links = true,
};
