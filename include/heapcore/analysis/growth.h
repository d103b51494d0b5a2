// The rows of a diff in groups: one for each owner, one for all that is leaked, and one for each
// kind of memory outside malloc.
#pragma once

#include <heapcore/analysis/diff.h>

struct hc_growth_group {
	char *name; // "shop::g_cache (global)", "(leaked)", "anonymous mappings"
	enum hc_memory_kind kind;
	bool is_leaked;
	enum hc_trend trend;
	int64_t growth;		 // in bytes, from the first snapshot to the last
	uint64_t rising;	 // the part of that which is in rows that leak or grow
	struct hc_total *totals; // one for each snapshot
	hc_u32s rows;		 // indexes among the diff's, largest growth first
};
typedef HC_VEC(struct hc_growth_group) hc_growth_groups;

// Largest growth first.
hc_growth_groups hc_growth_groups_of(const struct hc_diff *diff);
void hc_growth_groups_deinit(hc_growth_groups *groups);
#define HC_AUTO_GROWTH_GROUPS __attribute__((cleanup(hc_growth_groups_deinit))) hc_growth_groups
