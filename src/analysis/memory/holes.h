// Free memory that is still resident, and the blocks that lie beside it.
#pragma once

#include "analysis/memory/residency.h"

// Counts a region's free blocks, wherever `memory` has a figure for them.
void hc_holes_add_region(struct hc_memory *memory, const struct hc_heap *heap,
			 const struct hc_pages *pages, const struct hc_region *region);
// After the last region.
void hc_holes_sum_up(struct hc_memory *memory, const struct hc_heap *heap);
