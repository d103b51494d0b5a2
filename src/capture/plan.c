#include "capture/plan.h"

#include "capture/proc.h"
#include "capture/selection.h"

#include <heapcore/util/work.h>

#include <unistd.h>

// Holes are free, but a file has a largest size, and sanitizers reserve terabytes. Past these
// limits, untouched memory is left out, unless it is no more than a thread's stack or heap.
#define LARGEST_HOLE (64ULL << 30)
#define LARGEST_FILE (2ULL << 40)
#define SMALL_HOLE (64ULL << 20)
// No block of malloc's lies in a reservation of this size, so nothing misses its untouched part.
#define LARGEST_RESERVED_HOLE (1ULL << 30)
// What the last user of shared anonymous memory may be made to fault in, as it ends.
#define MOST_FAULTED_IN (256ULL << 20)

// Appends segments for `whole`, with contents for all but the `absent` parts. `whole.offset` is
// where its first byte is in the file; the absent parts keep their room there if `keeps_room`.
static void add_segments(struct hc_plan *plan, struct hc_segment whole, const hc_ranges *absent,
			 bool keeps_room)
{
	struct hc_range promised = {whole.range.start, whole.range.start + whole.promised};
	HC_FREE_VEC hc_ranges kept = {0};
	uint64_t packed = 0;

	hc_ranges_subtract(promised, absent, &kept);
	if (!kept.count || kept.items[0].start > whole.range.start)
		HC_PUSH(&plan->segments,
			{.range = {whole.range.start,
				   kept.count ? kept.items[0].start : whole.range.end},
			 .offset = whole.offset,
			 .flags = whole.flags});
	for (size_t i = 0; i < kept.count; i++) {
		struct hc_range part = kept.items[i];
		uint64_t end = i + 1 < kept.count ? kept.items[i + 1].start : whole.range.end;
		HC_PUSH(&plan->segments,
			{.range = {part.start, end},
			 .offset = whole.offset +
				   (keeps_room ? part.start - whole.range.start : packed),
			 .promised = hc_range_size(part),
			 .flags = whole.flags});
		packed += hc_range_size(part);
	}
}

static void add_pieces(struct hc_plan *plan, const struct hc_area *area, const hc_ranges *ranges,
		       bool is_from_backing)
{
	HC_EACH(range, ranges) {
		const struct hc_segment *segment = HC_RANGE_FIND(&plan->segments, range->start);
		HC_PUSH(&plan->pieces,
			{*range, segment->offset + (range->start - segment->range.start), area,
			 is_from_backing});
		plan->bytes += hc_range_size(*range);
	}
}

static void leave_out_large_holes(const struct hc_plan *plan, const struct hc_area *area,
				  struct hc_selection *selection)
{
	const hc_ranges *lists[] = {&selection->from_process, &selection->from_backing,
				    &selection->absent};
	HC_FREE_VEC hc_ranges listed = {0}, holes = {0};
	uint64_t size = plan->size;
	uint64_t largest = area->is_reservation ? LARGEST_RESERVED_HOLE : LARGEST_HOLE;

	if (hc_range_size(area->range) <= SMALL_HOLE)
		return;
	for (size_t i = 0; i < HC_LENGTH(lists); i++)
		HC_EACH(range, lists[i])
			HC_PUSH(&listed, *range);
	hc_ranges_normalize(&listed);
	hc_ranges_subtract(area->range, &listed, &holes);
	HC_EACH(hole, &holes) {
		if (hc_range_size(*hole) > (size < LARGEST_FILE ? largest : SMALL_HOLE))
			HC_PUSH(&selection->absent, *hole);
		else
			size += hc_range_size(*hole);
	}
}

static void add_area(struct hc_plan *plan, const struct hc_area *area,
		     struct hc_selection *selection)
{
	uint64_t size = hc_range_size(area->range);

	if (selection->is_incomplete)
		HC_EACH(range, &selection->absent)
			HC_PUSH(&plan->unread, {*range, selection->cause});
	leave_out_large_holes(plan, area, selection);
	hc_ranges_normalize(&selection->absent);
	add_segments(plan,
		     (struct hc_segment){.range = area->range,
					 .offset = plan->size,
					 .promised = size,
					 .flags = area->flags},
		     &selection->absent, false);
	plan->size += size - hc_ranges_size(&selection->absent);
	add_pieces(plan, area, &selection->from_process, false);
	add_pieces(plan, area, &selection->from_backing, true);
}

static struct hc_error *plan_area(struct hc_selector *selector, int pagemap, struct hc_area *area,
				  struct hc_plan *plan)
{
	struct hc_pages pages = {0};
	struct hc_error *error = NULL;

	if (area->has_pages && !hc_pages_find(pagemap, area->range, &pages)) {
		error = hc_error_errno("cannot read its page tables");
	} else {
		struct hc_selection selection = hc_select(selector, area, &pages);
		add_area(plan, area, &selection);
		hc_selection_deinit(&selection);
	}
	HC_EACH(range, &pages.resident)
		HC_PUSH(&plan->resident, *range);
	free(pages.touched.items);
	free(pages.resident.items);
	return error;
}

struct hc_error *hc_plan_make(const struct hc_reader *reader, const struct hc_limit *limit,
			      bool is_last_user, struct hc_plan *out)
{
	struct hc_selector selector = {.reader = reader, .backings.tid = reader->tid};
	struct hc_error *error = hc_areas_read(reader->tid, &out->areas);

	if (error)
		return error;
	int pagemap = hc_proc_open(reader->tid, "pagemap");
	if (pagemap < 0)
		return hc_error_errno("cannot read its page tables");
	if (is_last_user)
		selector.may_fault_in = HC_MIN(MOST_FAULTED_IN, hc_memory_available() / 4);
	for (size_t i = 0; i < out->areas.count && !error; i++) {
		error = hc_limit_error(limit);
		if (!error)
			error = plan_area(&selector, pagemap, &out->areas.items[i], out);
	}
	close(pagemap);
	hc_backings_deinit(&selector.backings);
	return error;
}

void hc_plan_withdraw(struct hc_plan *plan, const hc_ranges *normalized)
{
	HC_FREE struct hc_segment *segments = plan->segments.items;
	size_t count = plan->segments.count;

	memset(&plan->segments, 0, sizeof(plan->segments));
	for (size_t i = 0; i < count; i++)
		add_segments(plan, segments[i], normalized, true);
	HC_EACH(range, normalized)
		HC_PUSH(&plan->unread, {*range, HC_UNREAD_REFUSED});
}

void hc_plan_deinit(struct hc_plan *plan)
{
	hc_areas_deinit(&plan->areas);
	free(plan->segments.items);
	free(plan->pieces.items);
	free(plan->unread.items);
	free(plan->resident.items);
}
