// Which references own what they point at.
//
// A container's blocks belong to whoever holds the container. Any other pointer to one of them is
// an iterator, a back link or a leftover, and counts as weak here.
#pragma once

#include <heapcore/analysis/naming.h>
#include <heapcore/graph/edges.h>

bool hc_anchor_owns(const struct hc_naming *naming, const struct hc_anchor *anchor);
// Sets `out[i]` for each link that does not own its target.
void hc_find_unowning(const struct hc_naming *naming, const struct hc_link *links, size_t count,
		      bool *out);
// Edges among the members, weak unless they own. NULL if cancelled.
struct hc_edges *hc_owning_edges_among(const struct hc_naming *naming, const uint64_t *members);

// The byte that fills the start of a block, such as 'L' in "LLLL..."; 0 where there is none.
uint8_t hc_fill_byte(const struct hc_allocation *allocation);
