// Who holds the anchored memory: the dominator tree, with alike siblings merged into one row, and
// a container's blocks and the links of a chain folded into the row of their first.
#pragma once

#include <heapcore/analysis/naming.h>
#include <heapcore/naming/member_path.h>

struct hc_owner {
	uint32_t parent;  // an index among the rows; row 0 is the whole, and its children are roots
	hc_u32s children; // largest first
	const char *name; // a root's; otherwise the way from the parent, as in ".html" or "[*]"
	enum hc_step_kind first_step; // of that way
	const char *where;	      // of a root: "global", "in frame main"; else NULL
	const char *type;	      // NULL where unknown
	bool has_sure_type; // false where it is a guess for all of the row's own allocations
	bool is_container, is_shared;
	bool is_stale; // only words that look stale lead to it, and its name says so

	uint64_t instances; // how many were merged; what is folded into one does not count
	uint64_t elements;  // nodes of a container, or links of a chain, folded in; else 0
	struct hc_total own, retained;
	uint64_t size; // of each own allocation; 0 where mixed
	hc_id example; // HC_NO_ID where it has no allocation of its own
};

struct hc_ownership {
	HC_VEC(struct hc_owner) rows; // a parent comes before its children
	uint32_t *row_of;	      // by id; 0 where not anchored
	struct hc_names strings;
};

const struct hc_ownership *hc_analysis_ownership(struct hc_analysis *analysis);
// What would be freed with this allocation, itself included. The caller frees the bitmap.
uint64_t *hc_analysis_retained(struct hc_analysis *analysis, hc_id id);

// Appends the way from its root: "proxy.in_flight[*].head". Returns that root.
const struct hc_owner *hc_owner_path(const struct hc_ownership *ownership,
				     const struct hc_owner *row, struct hc_text *out);
// Appends what a tree shows: "shop::g_cache (global)", "45,000 x shop::Page .second".
void hc_owner_label(const struct hc_owner *row, struct hc_text *out);
// Down from a row, the place where few things hold most of its memory in many allocations.
const struct hc_owner *hc_owner_accumulation(const struct hc_ownership *ownership,
					     const struct hc_owner *row);
