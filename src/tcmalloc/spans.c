// Walks the page map, and delimits the memory that holds tcmalloc's records.
#include "tcmalloc/state.h"

#include <heapcore/util/work.h>

enum {
	RECORD_CHUNK = 8 << 20,	  // records are cut from chunks of this size
	RECORD_BATCH = 128 << 10, // and spans from batches within those
	TOTALS_WITHIN = 64 << 10, // of the root's end
	CACHE_SIZE = 4096
};

// Only the first and the last entry of a span are kept up, so one counts only on its first page.
static void add_span(struct hc_slabs *slabs, const struct hc_tc_copy *copy, struct hc_run run,
		     uint64_t page, uint64_t *next_page)
{
	static const uint8_t states[] = {HC_RUN_ACTIVE, HC_RUN_DIRTY, HC_RUN_RETURNED,
					 HC_RUN_DIRTY};
	const uint8_t *span = hc_mem_view(slabs->mem, run.record, HC_TC_SPAN_SIZE);

	if (!span || hc_load(span, 8) != page || hc_load(span + 8, 8) >> 35)
		return;
	unsigned class = span[HC_TC_SPAN_CLASS];
	*next_page = page + hc_load(span + 8, 8);
	run.pages = (struct hc_range){page << copy->page_shift, *next_page << copy->page_shift};
	run.state = states[span[HC_TC_SPAN_FLAGS] % HC_LENGTH(states)];
	if (run.state == HC_RUN_ACTIVE && class < copy->class_count && hc_range_size(run.pages)) {
		run.first = run.pages.start;
		run.size = class ? copy->sizes[class] : hc_range_size(run.pages);
		run.count = hc_range_size(run.pages) / run.size;
	}
	HC_PUSH(&slabs->runs, run);
}

// The page heap counts the bytes of all spans, of the free ones, and of those that went back.
static bool totals_agree(const struct hc_slabs *slabs, const struct hc_tc_copy *copy,
			 size_t first_run)
{
	struct hc_words words = {.mem = slabs->mem,
				 .rest = {copy->root.end, copy->root.end + TOTALS_WITHIN}};
	uint64_t bytes[HC_RUN_STATES] = {0}, all = 0;

	for (size_t i = first_run; i < slabs->runs.count; i++) {
		bytes[slabs->runs.items[i].state] += hc_range_size(slabs->runs.items[i].pages);
		all += hc_range_size(slabs->runs.items[i].pages);
	}
	while (hc_words_next(&words))
		if (words.value == all &&
		    hc_mem_peek(slabs->mem, words.address + 8) == bytes[HC_RUN_DIRTY] &&
		    hc_mem_peek(slabs->mem, words.address + 16) == bytes[HC_RUN_RETURNED])
			return true;
	return false;
}

void hc_tc_add_spans(struct hc_slabs *slabs, const struct hc_tc_copy *copy, size_t number)
{
	struct hc_run run = {.arena = hc_slabs_arena(slabs, number), .copy = number};
	struct hc_words leaves = {.mem = slabs->mem, .rest = copy->root};
	uint64_t next_page = 0, leaf_size = 8U << copy->leaf_bits;
	uint64_t budget = hc_mem_present(slabs->mem, (struct hc_range){0, UINT64_MAX}) / leaf_size;
	size_t first_run = slabs->runs.count;

	while (hc_words_next(&leaves)) {
		struct hc_words entries = {.mem = slabs->mem,
					   .rest = {leaves.value, leaves.value + leaf_size}};
		uint64_t first_page = (leaves.address - copy->root.start) / 8 << copy->leaf_bits;
		if (!leaves.value || hc_mem_present(slabs->mem, entries.rest) < leaf_size)
			continue;
		if (!budget--) // sound leaves never overlap
			break;
		HC_PUSH(&slabs->records, entries.rest);
		while (hc_words_next(&entries)) {
			uint64_t page = first_page + (entries.address - leaves.value) / 8;
			run.record = entries.value;
			if (run.record && page >= next_page)
				add_span(slabs, copy, run, page, &next_page);
		}
	}
	slabs->mismatches += !totals_agree(slabs, copy, first_run);
}

// Two variables side by side hold where the newest chunk goes on, and how much is left of it.
static struct hc_range find_newest_chunk(const struct hc_slabs *slabs,
					 const struct hc_tc_copy *copy, const hc_ranges *unowned)
{
	struct hc_words words = {.mem = slabs->mem, .rest = copy->module->data};

	for (uint64_t before = 0; hc_words_next(&words); before = words.value) {
		uint64_t next = HC_MAX(before, words.value), left = HC_MIN(before, words.value);
		struct hc_range chunk = {next + left - RECORD_CHUNK, next + left};
		const struct hc_range *around = left > RECORD_BATCH && left < RECORD_CHUNK &&
								chunk.end % HC_PAGE == 0 &&
								next % HC_PAGE == 0
							? HC_RANGE_FIND(unowned, next)
							: NULL;
		if (around && around->start <= chunk.start && chunk.end <= around->end)
			return chunk;
	}
	return (struct hc_range){0};
}

// Spans that were freed or deleted still point at blocks, so whole chunks must be no roots. They
// often lie between spans, which delimit them; but so may memory that the program took with sbrk().
void hc_tc_add_records(struct hc_slabs *slabs, const struct hc_tc_copy *copy, size_t number)
{
	HC_FREE_VEC hc_ranges unowned = {0};
	HC_FREE_VEC hc_ranges known = {0};
	hc_ranges leaves = slabs->records;

	slabs->records = (hc_ranges){0};
	hc_slabs_unowned(slabs, &unowned);
	slabs->records = leaves;
	HC_EACH(leaf, &leaves)
		HC_PUSH(&known, *leaf);
	HC_EACH(cache, &copy->caches)
		HC_PUSH(&known, {*cache, *cache + CACHE_SIZE});
	HC_EACH(run, &slabs->runs)
		if (run->copy == number)
			HC_PUSH(&known, {run->record, run->record + HC_TC_SPAN_SIZE});
	hc_ranges_normalize(&known);
	struct hc_range newest = find_newest_chunk(slabs, copy, &unowned);
	HC_EACH(range, &known) {
		const struct hc_range *around = HC_RANGE_FIND(&unowned, range->start);
		struct hc_range *last = &HC_LAST(&slabs->records);
		uint64_t size = around ? hc_range_size(*around) : 0;
		if (hc_range_has(newest, range->start))
			HC_PUSH(&slabs->records, newest);
		else if (size >= RECORD_CHUNK && size % RECORD_CHUNK <= 2U << copy->page_shift)
			HC_PUSH(&slabs->records, *around);
		else if (around && hc_range_has(*around, last->end) &&
			 range->start - last->end < RECORD_BATCH)
			last->end = range->end;
		else if (around)
			HC_PUSH(&slabs->records, *range);
	}
}
