// Decides what goes into the core: its segments, and the pages to copy into them.
#pragma once

#include "capture/areas.h"
#include "capture/reader.h"

#include <heapcore/core/mem.h>

// Offsets in a plan count from the first segment's place in the file.
struct hc_piece {
	struct hc_range range;
	uint64_t offset;
};

struct hc_plan {
	HC_VEC(struct hc_segment) segments;
	HC_VEC(struct hc_piece) pieces; // what a segment promises beyond these is zeros
	hc_ranges resident;		// sorted and disjoint
	uint64_t size;			// of all segments in the file
	uint64_t bytes;			// in all pieces
};

struct hc_error *hc_plan_make(const struct hc_reader *reader, const hc_areas *areas,
			      struct hc_plan *out);
void hc_plan_deinit(struct hc_plan *plan);
