// The order of the steps, and what mimalloc's policy means for the answers.
#include <heapcore/mimalloc/mimalloc.h>

#include "mimalloc/state.h"

#include <heapcore/util/files.h>
#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

struct hc_mimalloc {
	struct hc_slabs slabs;
	hc_mi_copies copies;
};

// From 3.6 on, mimalloc keeps its own records in pages that have this for an owner.
static bool holds_records(const struct hc_mem *mem, const struct hc_mi_layout *layout,
			  uint64_t record)
{
	return layout->start == HC_MI_BYTES_AFTER &&
	       hc_align_down(hc_mem_peek(mem, record + 8), 4) == 8;
}

static void add_idle(struct hc_slabs *slabs, struct hc_run run, struct hc_range pages,
		     enum hc_run_state state)
{
	run.pages = pages;
	run.state = state;
	if (slabs->runs.count && HC_LAST(&slabs->runs).state == state &&
	    HC_LAST(&slabs->runs).copy == run.copy &&
	    HC_LAST(&slabs->runs).pages.end == pages.start)
		HC_LAST(&slabs->runs).pages.end = pages.end;
	else if (hc_range_size(pages))
		HC_PUSH(&slabs->runs, run);
}

// Which free slices have been purged is kept in masks that move with each release. A slice that
// was in use and has not been purged nearly always has something in its first page.
static void add_gap(struct hc_slabs *slabs, struct hc_run run, struct hc_range gap)
{
	uint64_t done = gap.start;

	HC_EACH_SPAN(span, slabs->mem, gap) {
		for (uint64_t at = hc_align_up(span.range.start, HC_MI_SLICE);
		     at + HC_PAGE <= span.range.end && !hc_cancelled(); at += HC_MI_SLICE) {
			if (hc_is_zero(span.bytes + (at - span.range.start), HC_PAGE))
				continue;
			add_idle(slabs, run, (struct hc_range){done, at}, HC_RUN_RETURNED);
			done = HC_MIN(at + HC_MI_SLICE, gap.end);
			add_idle(slabs, run, (struct hc_range){at, done},
				 hc_mi_is_record_slice(slabs->mem, at) ? HC_RUN_OWN : HC_RUN_DIRTY);
		}
	}
	add_idle(slabs, run, (struct hc_range){done, gap.end}, HC_RUN_RETURNED);
}

static void add_runs(struct hc_slabs *slabs, struct hc_mi_copy *copy, size_t number)
{
	struct hc_run blank = {.arena = hc_slabs_arena(slabs, number), .copy = number};
	HC_FREE_VEC hc_ranges taken = {0};
	HC_FREE_VEC hc_ranges gaps = {0};

	HC_EACH(place, &copy->places) {
		struct hc_run run = blank;
		if (!copy->layout || !hc_mi_read_page(slabs->mem, copy->layout, place, &run)) {
			copy->mismatches += copy->release == 2;
			continue;
		}
		run.pages = copy->release == 2 ? place->slices
					       : hc_mi_slices_of(slabs->mem, copy, &run);
		HC_PUSH(&taken, run.pages);
		if (holds_records(slabs->mem, copy->layout, run.record))
			add_idle(slabs, blank, run.pages, HC_RUN_OWN);
		else
			HC_PUSH(&slabs->runs, run);
	}
	HC_EACH(header, &copy->headers) {
		HC_PUSH(&taken, *header);
		HC_PUSH(&slabs->records, *header);
	}
	HC_EACH(map, &copy->maps)
		HC_PUSH(&slabs->records, *map);
	hc_ranges_normalize(&taken);
	hc_ranges_normalize(&copy->pools);
	HC_EACH(pool, &copy->pools)
		hc_ranges_subtract(*pool, &taken, &gaps);
	HC_EACH(gap, &gaps)
		add_gap(slabs, blank, *gap);
	slabs->mismatches += copy->mismatches;
	hc_slabs_add_variables(slabs, copy->module,
			       (struct hc_range){copy->variable, copy->variable + 8});
}

static void destroy(void *state)
{
	struct hc_mimalloc *mimalloc = state;

	HC_EACH(copy, &mimalloc->copies) {
		free(copy->places.items);
		free(copy->pools.items);
		free(copy->headers.items);
		free(copy->maps.items);
	}
	free(mimalloc->copies.items);
	hc_slabs_deinit(&mimalloc->slabs);
	free(mimalloc);
}

static void *find(const struct hc_heap_builder *builder)
{
	struct hc_mimalloc *mimalloc = HC_NEW(struct hc_mimalloc);
	struct hc_slabs *slabs = &mimalloc->slabs;

	*slabs = hc_slabs_begin(builder, hc_allocator_mimalloc.name);
	if (slabs->mem->word == 8) {
		hc_mi_find_segments(slabs, &mimalloc->copies);
		hc_mi_find_page_maps(slabs, &mimalloc->copies);
	}
	HC_EACH(copy, &mimalloc->copies) {
		copy->layout = hc_mi_choose_layout(slabs->mem, copy);
		if (copy->layout || copy->is_empty)
			add_runs(slabs, copy, copy - mimalloc->copies.items);
		else
			hc_caveats_gap(slabs->caveats,
				       "the mimalloc in %s has an unknown layout, or most of its "
				       "pages are "
				       "damaged; heapcore reads releases 2.0 to 3.6",
				       copy->module->name);
	}
	if (!slabs->modules.count) {
		destroy(mimalloc);
		return NULL;
	}
	hc_slabs_publish(slabs, false);
	return mimalloc;
}

static void classify(void *state)
{
	struct hc_mimalloc *mimalloc = state;
	struct hc_slabs *slabs = &mimalloc->slabs;

	hc_slabs_free_idle_runs(slabs);
	HC_EACH(run, &slabs->runs)
		if (run->state == HC_RUN_ACTIVE && !hc_cancelled())
			hc_mi_free_blocks(slabs, mimalloc->copies.items[run->copy].layout, run);
	HC_EACH(copy, &mimalloc->copies)
		if (copy->layout && copy->release == 2)
			hc_mi_free_delayed_blocks(slabs, copy);
	hc_slabs_judge(slabs);
}

// There are four classes to each doubling, and a block with a page to itself fills whole slices.
static struct hc_range requests_for(const void *state, const struct hc_allocation *allocation)
{
	enum {
		PADDING = 8, // of builds with keys
		LARGEST_ROUNDING = 4 << 20
	};
	const struct hc_mimalloc *mimalloc = state;
	uint64_t size = allocation->size, slack = size <= 16 ? 8 : 16;

	if (!allocation->region->stride)
		slack = HC_MIN(size / 4, LARGEST_ROUNDING) + HC_MI_SLICE;
	else if (size > 128)
		slack = (1ULL << (63 - __builtin_clzll(size - 1))) / 4;
	HC_EACH(copy, &mimalloc->copies)
		slack += copy->layout && copy->layout->keys ? PADDING : 0;
	return (struct hc_range){size > slack ? size - slack + 1 : 0, size + 1};
}

static const char *where_free(const void *state, const struct hc_allocation *allocation)
{
	const struct hc_mimalloc *mimalloc = state;

	return hc_slabs_state_at(&mimalloc->slabs, allocation->address) == HC_RUN_ACTIVE
		       ? "in a page of its size"
		       : "slices that are not yet purged";
}

static void account(const void *state, struct hc_account *account, struct hc_arena_memory *arenas)
{
	const struct hc_mimalloc *mimalloc = state;
	struct hc_slab_totals totals = hc_slabs_account(&mimalloc->slabs, account, arenas);

	hc_account_add_free(account, "free_unpurged", "not yet purged", totals.bytes[HC_RUN_DIRTY]);
	if (!totals.is_worth_trimming)
		return;
	// Up to 2.1.2, mi_collect() leaves the slices of segments that are in use.
	const struct hc_mi_layout *layout = mimalloc->copies.items[0].layout;
	bool can_collect = layout && layout->start < HC_MI_AT_SLICE;
	HC_PUSH(&account->advice,
		hc_format("%s would give back up to %s of free slices that are still resident. "
			  "mimalloc otherwise purges after a delay, and only while it is being "
			  "called%s.",
			  can_collect ? "mi_collect(true)"
				      : "A run with MIMALLOC_DECOMMIT_DELAY=0 (from 2.1 on, "
					"MIMALLOC_PURGE_DELAY=0)",
			  hc_human_size(totals.trimmable).text,
			  can_collect ? "; MIMALLOC_PURGE_DELAY=0 does so at each free" : ""));
}

const struct hc_allocator_ops hc_allocator_mimalloc = {
	.name = "mimalloc",
	.find = find,
	.classify = classify,
	.destroy = destroy,
	.requests_for = requests_for,
	.where_free = where_free,
	.account = account,
	.unchecked =
		"mimalloc has no headers, so an overflow or a write after free shows only where "
		"it hits the first word of a free block",
	.leaves_links = true,
};
