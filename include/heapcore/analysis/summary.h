// A set of allocations, grouped by type, or by size where none is known.
#pragma once

#include <heapcore/analysis/naming.h>

struct hc_group {
	struct hc_total total;
	const struct hc_type *type; // its name is NULL where unknown
	uint64_t size;		    // 0 where mixed
	hc_id example;
};
typedef HC_VEC(struct hc_group) hc_groups;

// Largest first. The caller frees the items.
void hc_summarize(const struct hc_naming *naming, const uint64_t *members, hc_groups *out);
