// What the roots reach, how, and how surely. Bitmaps are by id, and belong to the analysis.
#pragma once

#include <heapcore/analysis/doubts.h>
#include <heapcore/graph/mark.h>

// Marks the heap with these weak slots. The analysis keeps the result, and takes what is anchored
// from it, which spares a second marking.
const struct hc_marks *hc_analysis_mark(struct hc_analysis *analysis,
					const struct hc_weak_slots *weak);

// For a stage that has found that out on its way; the bitmap is copied.
void hc_analysis_set_anchored(struct hc_analysis *analysis, const uint64_t *anchored);

const uint64_t *hc_analysis_anchored(struct hc_analysis *analysis);
// What a runtime's collector will free. It has roots of its own, and so lies within the anchored.
const uint64_t *hc_analysis_garbage(struct hc_analysis *analysis);
const uint64_t *hc_analysis_leaked(struct hc_analysis *analysis);
const uint64_t *hc_analysis_unreferenced(struct hc_analysis *analysis);
// All references from roots to used allocations.
const hc_anchors *hc_analysis_anchors(struct hc_analysis *analysis);
