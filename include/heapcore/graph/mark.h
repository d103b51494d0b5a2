// Which allocations the roots reach.
#pragma once

#include <heapcore/graph/links.h>

struct hc_mark_rules {
	unsigned root_kinds;		  // HC_ROOTS_*
	const struct hc_weak_slots *weak; // may be NULL
	// Reads the heap once, from front to back, at the cost of memory for its edges. This is
	// chosen by itself for a heap larger than the memory available.
	bool in_order;
};

// Bitmaps of used allocations.
struct hc_marks {
	uint64_t *reached;
	uint64_t *surely_reached; // without any weak reference
	uint64_t *passed;	  // some word, which need not be alive, points just past its end
};
struct hc_marks hc_mark(const struct hc_roots *roots, const struct hc_mark_rules *rules);
void hc_marks_deinit(struct hc_marks *marks);
// Only `reached`, for the caller to free.
uint64_t *hc_mark_from(const struct hc_roots *roots, unsigned root_kinds);
