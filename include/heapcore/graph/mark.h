// Which allocations the roots reach.
#pragma once

#include <heapcore/graph/roots.h>

struct hc_mark_rules {
	unsigned root_kinds; // HC_ROOTS_*
	// NULL to follow every reference. Otherwise only strong ones: none at these sorted slots,
	// and none that is a header's address.
	const hc_u64s *idle_words;
	// Reads the heap once, from front to back, at the cost of memory for its edges. This is
	// chosen by itself for a heap larger than the memory available.
	bool in_order;
};

// A bitmap of the used allocations that are reached.
uint64_t *hc_mark(const struct hc_roots *roots, const struct hc_mark_rules *rules);

// Of the `leaked`, those at whose start a disguised pointer in a root or an `anchored` allocation
// points: one with high tag bits, or at an odd offset. Each adds to its own bitmap.
void hc_find_disguised(const struct hc_roots *roots, const uint64_t *anchored,
		       const uint64_t *leaked, uint64_t *tagged, uint64_t *unaligned);
