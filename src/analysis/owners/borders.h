// Finds the blocks that may refer to another root's memory, while the edges are at hand, so that
// only those need be read again. Usually one root holds nearly everything, and they are few.
#pragma once

#include <heapcore/graph/cheapest.h>

// A bitmap by id, which the caller frees. It includes every block that the search has not reached.
uint64_t *hc_find_borders(const struct hc_heap *heap, const struct hc_cheapest *search,
			  const struct hc_edges *edges);
