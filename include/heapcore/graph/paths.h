// Shortest paths from the roots.
#pragma once

#include <heapcore/graph/edges.h>

// Where a search starts: a target's id, with HC_WEAK where the anchor is weak.
struct hc_start {
	uint32_t edge;
	uint32_t anchor;
};

#define HC_FROM_ANCHOR 0x80000000U

// For each id, the one before it on a shortest path, HC_FROM_ANCHOR plus the anchor that holds it,
// or HC_NO_ID. A weak edge is taken only to what nothing else reaches. Earlier starts win ties.
uint32_t *hc_shortest_paths(const struct hc_edges *edges, const struct hc_start *starts,
			    size_t count);
