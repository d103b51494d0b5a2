// How each allocation hangs from its parent, and what it is: all that decides its row.
#pragma once

#include "analysis/owners/tree.h"

struct hc_edge_label {
	uint32_t member;	      // among the strings: the way from the parent
	enum hc_step_kind first_step; // of that way
	uint64_t offset;	      // where that is an offset
	uint32_t type;		      // among the strings; 0 where unknown
	uint64_t size;		      // only where the type is unknown
	bool is_guess;		      // of the type
	bool is_container;	      // one of a container's blocks
	bool is_node;		      // and one with a single element
	bool is_secondary;	      // another block of its container counts as the instance
	bool follows_container;	      // its parent is a block of the same container
	bool is_script;		      // a runtime's
	bool is_collection;	      // and one with entries
	bool is_stale;		      // only a word that looks stale leads to it
	bool is_indirect; // in the strict tree: its parent reaches it only through several others
};

struct hc_edge_labels {
	HC_VEC(struct hc_edge_label) list;
	uint32_t *number_of; // by id; from hc_alloc_table()
};

// Adds what it names to `strings`, whose first must be "".
struct hc_edge_labels hc_edge_labels_find(const struct hc_owner_tree *tree,
					  struct hc_names *strings);
