// The words for a cause, from its example.
#pragma once

#include <heapcore/analysis/leaks.h>
#include <heapcore/graph/edges.h>

// Fills in `name`, `cycle`, `steps` and `sample`.
void hc_cause_describe(const struct hc_naming *naming, const struct hc_edges *edges,
		       const uint32_t *components, struct hc_cause *cause);

// Where a block points at its own start, as in a cycle of one; else its size.
uint64_t hc_offset_holding_itself(const struct hc_heap *heap, const struct hc_allocation *block);
