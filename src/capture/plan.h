// Lays out the core: its segments, and the pages to copy into them.
#pragma once

#include "capture/areas.h"
#include "capture/limit.h"
#include "capture/note_format.h"
#include "capture/reader.h"

#include <heapcore/core/mem.h>

// Offsets in a plan count from the first segment's place in the file.
struct hc_piece {
	struct hc_range range;
	uint64_t offset;
	const struct hc_area *area;
	bool is_from_backing; // and not from the process
};

typedef HC_VEC(struct hc_unread_run) hc_unread_runs;

struct hc_plan {
	hc_areas areas;
	HC_VEC(struct hc_segment) segments;
	HC_VEC(struct hc_piece) pieces; // what a segment promises beyond these is zeros
	hc_unread_runs unread;		// absent, though they may hold what the process wrote
	hc_ranges resident;		// sorted and disjoint
	uint64_t size;			// of all segments in the file
	uint64_t bytes;			// in all pieces
};

// `is_last_user`: the process is ending, and no other has its shared anonymous memory.
struct hc_error *hc_plan_make(const struct hc_reader *reader, const struct hc_limit *limit,
			      bool is_last_user, struct hc_plan *out);
// Takes pages that turned out to be unreadable out of the segments. No offset changes.
void hc_plan_withdraw(struct hc_plan *plan, const hc_ranges *normalized);
void hc_plan_deinit(struct hc_plan *plan);
