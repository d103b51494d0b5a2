// A tree over allocations, under the owners outside the heap.
#pragma once

#include <heapcore/util/alloc.h>

// Position 0 is the root, from which all owners hang. A parent comes before its children.
struct hc_tree {
	size_t count;
	uint32_t *nodes;   // an id, or for an owner its number plus the count of ids
	uint32_t *parents; // positions
};

static inline void hc_tree_deinit(struct hc_tree *tree)
{
	hc_free_table(HC_TAKE(tree->nodes));
	hc_free_table(HC_TAKE(tree->parents));
}
