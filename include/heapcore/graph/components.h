// Strongly connected components, over strong edges alone.
#pragma once

#include <heapcore/graph/edges.h>

// For each of the `members`, among which the edges run, a number that it shares with exactly those
// that it reaches and that reach it. 0 for other ids.
uint32_t *hc_components(const struct hc_edges *edges, const uint64_t *members);
