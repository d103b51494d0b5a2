// The owners outside the heap, and the dominator tree under them.
#pragma once

#include <heapcore/analysis/naming.h>
#include <heapcore/graph/dominators.h>

struct hc_holder {
	uint32_t name, where; // among the strings
};

// How a holder points at an allocation.
struct hc_grip {
	hc_id target;
	uint32_t holder;
	uint32_t member, type; // among the strings
};

struct hc_dominance {
	struct hc_names strings; // the first is ""
	HC_VEC(struct hc_holder) holders;
	HC_VEC(struct hc_grip) grips; // sorted by target
	struct hc_dominators tree;
};

const struct hc_dominance *hc_analysis_dominance(struct hc_analysis *analysis);

// Makes the elements of an array alike: "[12].name" becomes "[*].name".
void hc_merge_indexes(struct hc_text *member);
