// The words for a cause, from its example.
#pragma once

#include <heapcore/analysis/leaks.h>
#include <heapcore/graph/edges.h>

// Fills in `name`, `cycle` and `sample`.
void hc_cause_describe(const struct hc_naming *naming, const struct hc_edges *edges,
		       const uint32_t *components, struct hc_cause *cause);
