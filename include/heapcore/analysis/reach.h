// What the roots reach, how, and how surely. Bitmaps are by id, and belong to the analysis.
#pragma once

#include <heapcore/analysis/doubts.h>
#include <heapcore/graph/mark.h>
#include <heapcore/graph/paths.h>

// Marks the heap with these weak slots. The analysis keeps the result, and takes what is anchored
// from it, which spares a second marking.
const struct hc_marks *hc_analysis_mark(struct hc_analysis *analysis,
					const struct hc_weak_slots *weak);

const uint64_t *hc_analysis_anchored(struct hc_analysis *analysis);
const uint64_t *hc_analysis_leaked(struct hc_analysis *analysis);
const uint64_t *hc_analysis_unreferenced(struct hc_analysis *analysis);
// All references from roots to used allocations.
const hc_anchors *hc_analysis_anchors(struct hc_analysis *analysis);
// Between used allocations, with the weak ones marked.
const struct hc_edges *hc_analysis_edges(struct hc_analysis *analysis);

// One reference on the way to an allocation.
struct hc_step {
	uint64_t slot; // 0 for a register
	uint64_t value;
	hc_id target;
	bool is_weak;
};

struct hc_path {
	const struct hc_anchor *anchor; // NULL where the allocation is not anchored
	HC_VEC(struct hc_step) steps;	// the first is the anchor's; a long path lacks its middle
	size_t omitted,
		omitted_before; // how many steps, and the index of the one that follows them
};

// A shortest path from a root. The caller frees `steps.items`. False if cancelled.
bool hc_analysis_path(struct hc_analysis *analysis, hc_id id, struct hc_path *out);
// The first reference from one allocation into another, a strong one if there is any.
struct hc_step hc_find_step(const struct hc_roots *roots, const hc_u64s *idle_words, hc_id from,
			    hc_id to);
