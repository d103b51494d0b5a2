// A coarse map of each arena: how much of each stretch is used, leaked and resident.
#pragma once

#include <heapcore/analysis/analysis.h>

// In bytes. An allocation counts with its header, and `used` includes `leaked`.
struct hc_stretch {
	uint64_t size, used, leaked, resident, unreadable;
};

struct hc_occupancy {
	uint64_t stretch_size; // the same in all arenas; an arena's last may be shorter
	HC_VEC(struct hc_stretch) stretches;
	// For each arena, the index of its first stretch; then their number. The pieces of an arena
	// follow each other in address order, without the gaps between them.
	size_t *first;
};

// NULL if cancelled.
struct hc_occupancy *hc_occupancy_create(struct hc_analysis *analysis);
void hc_occupancy_destroy(struct hc_occupancy *occupancy);
HC_DEFINE_AUTO(hc_occupancy)
