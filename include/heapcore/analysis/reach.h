// What the roots reach, how, and how surely. Bitmaps are by id, and belong to the analysis.
#pragma once

#include <heapcore/analysis/analysis.h>
#include <heapcore/graph/paths.h>

const uint64_t *hc_analysis_anchored(struct hc_analysis *analysis);
const uint64_t *hc_analysis_leaked(struct hc_analysis *analysis);
const uint64_t *hc_analysis_unreferenced(struct hc_analysis *analysis);
// All references from roots to used allocations.
const hc_anchors *hc_analysis_anchors(struct hc_analysis *analysis);
// Between used allocations, with the weak ones marked.
const struct hc_edges *hc_analysis_edges(struct hc_analysis *analysis);
// The same among `members` alone; the caller destroys the result.
struct hc_edges *hc_analysis_edges_among(struct hc_analysis *analysis, const uint64_t *members);

struct hc_doubts {
	uint64_t *anchored; // every path to it has a weak edge
	uint64_t *leaked;   // a disguised pointer holds it, or its holder
	uint64_t *tagged;   // those of the leaked where that pointer has high tag bits
};
const struct hc_doubts *hc_analysis_doubts(struct hc_analysis *analysis);
// Why an allocation is doubtful, or NULL.
const char *hc_doubt_reason(const struct hc_doubts *doubts, hc_id id);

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
