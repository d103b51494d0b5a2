// The owners outside the heap, and the dominator tree under them.
#pragma once

#include <heapcore/analysis/naming.h>
#include <heapcore/graph/dominators.h>
#include <heapcore/naming/member_path.h>

struct hc_holder {
	uint32_t name, where; // among the strings
};

// How a holder points at an allocation.
struct hc_root_link {
	hc_id target;
	uint32_t holder;
	uint32_t member, type;	      // among the strings
	enum hc_step_kind first_step; // of the member
};

struct hc_dominance {
	struct hc_names strings; // the first is ""
	HC_VEC(struct hc_holder) holders;
	HC_VEC(struct hc_root_link) root_links; // sorted by target
	struct hc_dominators tree;
};

const struct hc_dominance *hc_analysis_dominance(struct hc_analysis *analysis);
