// The owners outside the heap: the roots, named and ranked.
#pragma once

#include "analysis/owners/evidence.h"

#include <heapcore/analysis/analysis.h>
#include <heapcore/naming/member_path.h>

struct hc_root_owner {
	uint32_t name, where; // among the strings
};

// How such an owner points at an allocation.
struct hc_root_link {
	hc_id target;
	uint32_t owner;
	uint32_t anchor;	      // among the analysis's
	uint32_t member, type;	      // among the strings
	enum hc_step_kind first_step; // of the member
	uint8_t rank; // in the dominator tree, only owners of one rank share memory; 0 is the best
	uint8_t cost; // of the start of a path
};

struct hc_root_owners {
	struct hc_names strings; // the first is ""
	HC_VEC(struct hc_root_owner) list;
	HC_VEC(struct hc_root_link) links; // sorted by target, the cheapest first
};

// `pointed_at` is what the heap points at. Without `evidence`, the costs mean nothing.
struct hc_root_owners hc_root_owners_find(struct hc_analysis *analysis,
					  const struct hc_naming *naming,
					  const uint64_t *pointed_at,
					  const struct hc_evidence *evidence);
void hc_root_owners_deinit(struct hc_root_owners *owners);
