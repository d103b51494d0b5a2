// Gives every anchored block one parent: another block, or an owner outside the heap.
#pragma once

#include "analysis/owners/root_owners.h"

struct hc_owner_tree {
	const struct hc_naming *naming;
	struct hc_root_owners roots;
	struct hc_tree tree;
	uint64_t *members;
	struct hc_map large_fields; // for hc_is_field()
	// The blocks that may hold an owning reference besides those in the tree. NULL in the
	// strict tree.
	uint64_t *has_other_edges;
	uint64_t *borders; // those of them that may refer to another root's memory
	uint8_t *size_classes;
};

// Each block hangs from the one before it on its most plausible path. Its dominator, being on
// every path, is among its ancestors. Both are NULL if cancelled.
struct hc_owner_tree *hc_owner_tree_probable(struct hc_analysis *analysis);
// Each block hangs from its dominator, or from position 0 where several owners reach it.
struct hc_owner_tree *hc_owner_tree_strict(struct hc_analysis *analysis);
void hc_owner_tree_destroy(struct hc_owner_tree *tree);
HC_DEFINE_AUTO(hc_owner_tree)
