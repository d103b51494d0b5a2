// The steps from a tree of blocks to the rows, in order.
#pragma once

#include "analysis/owners/tree.h"

#include <heapcore/analysis/ownership.h>

// Flags beside a row's index, for each block.
enum {
	HC_IS_INSTANCE = 1 << 29, // it starts one of the row's instances
	HC_IS_ENTRY = 1 << 28,	  // a node of a container, or a link of a structure
	HC_IS_FOLDED = 1 << 27,	  // into the row of its parent, or of an ancestor
	HC_IS_BRANCH = 1 << 26,	  // and is not the first such child of its parent
	HC_ROW_MASK = (1 << 26) - 1
};

struct hc_placement {
	struct hc_ownership *ownership;
	const struct hc_owner_tree *tree;
	uint32_t *places;    // by position: a row and its flags
	uint32_t *root_rows; // for each owner outside the heap
};

// Makes the rows, and fills in the rest of a placement that has its first two fields.
void hc_place_blocks(struct hc_placement *placement);
// Gives a row of its own to each block that holds far more than the others of its row.
void hc_separate_outliers(struct hc_placement *placement);
enum hc_sharing_scope {
	HC_OF_ROOTS, // much quicker, and ignores the links within one root's memory
	HC_OF_ALL_ROWS
};
// Once the rows have their totals: works out what each retains, and its rivals.
void hc_find_sharing(const struct hc_placement *placement, enum hc_sharing_scope scope);
