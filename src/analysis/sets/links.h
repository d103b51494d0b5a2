// The references between allocations that meet a query's conditions.
#pragma once

#include <heapcore/analysis/sets.h>
#include <heapcore/naming/naming.h>

struct hc_link_filter {
	const struct hc_roots *roots;
	const uint64_t *sources, *targets;
	uint64_t source_offset, target_offset; // HC_ANY_OFFSET for any
	struct hc_skips skips;
	const struct hc_naming *naming; // where something is skipped
};

// Between all used allocations, at any offset. False if cancelled.
bool hc_link_filter_init(struct hc_link_filter *filter, struct hc_analysis *analysis,
			 struct hc_skips skips);
// Appends the other allocations that one points into: each once, in address order.
void hc_links_from(const struct hc_link_filter *filter, const struct hc_allocation *source,
		   hc_u32s *out);
// Calls `visit`, from several threads, for each source that has targets.
void hc_links_visit(const struct hc_link_filter *filter,
		    void (*visit)(void *context, hc_id source, const hc_u32s *targets),
		    void *context);

// All of a filter's references, by target. All zeros is one that has not been built.
struct hc_referrers {
	uint64_t *ends; // for each id, in `sources`
	uint32_t *sources;
};
void hc_referrers_init(struct hc_referrers *referrers, const struct hc_link_filter *filter);
void hc_referrers_deinit(struct hc_referrers *referrers);
// Appends those of one allocation, in address order.
void hc_referrers_of(const struct hc_referrers *referrers, hc_id id, hc_u32s *out);
