// A set of allocations, grouped by type, or by size where none is known.
#pragma once

#include <heapcore/analysis/naming.h>

struct hc_group {
	struct hc_total total;
	const struct hc_label *label; // its name is NULL where unknown
	uint64_t size;		      // 0 where mixed
	hc_id example;

	// From hc_summarize_in_detail(), in bytes. The first two are of the `measured` members.
	uint64_t spare, rounding, headers;
	uint64_t measured;
	const struct hc_site *site; // where most of its bytes were allocated; or NULL
};
typedef HC_VEC(struct hc_group) hc_groups;

// Largest first. The caller frees the items.
void hc_summarize(const struct hc_naming *naming, const uint64_t *members, hc_groups *out);
// The same, with what they waste and their call sites. `sites` may be NULL.
void hc_summarize_in_detail(const struct hc_naming *naming, const struct hc_sites *sites,
			    const uint64_t *members, hc_groups *out);
