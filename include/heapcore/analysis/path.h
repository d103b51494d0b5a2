// The way from a root to one allocation.
#pragma once

#include <heapcore/analysis/analysis.h>

// One reference on the way to an allocation.
struct hc_step {
	uint64_t slot; // 0 for a register
	uint64_t value;
	hc_id target;
	bool is_weak;
	hc_id source; // after the first step; a runtime may give it a slot that lies elsewhere
};

struct hc_path {
	const struct hc_anchor *anchor; // NULL where the allocation is not anchored
	// The first is the anchor's. A very long path lacks its middle.
	HC_VEC(struct hc_step) steps;
	size_t omitted;
	size_t omitted_before; // the index of the step that follows them
};

// The path from its owner. The caller frees `steps.items`. False if cancelled.
bool hc_analysis_path(struct hc_analysis *analysis, hc_id id, struct hc_path *out);
// The first reference from one allocation into another, a strong one if there is any.
struct hc_step hc_find_step(const struct hc_roots *roots, const hc_u64s *spare_words, hc_id from,
			    hc_id to);
