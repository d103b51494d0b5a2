// What is wrong with the heap, one finding for each bug.
#pragma once

#include <heapcore/analysis/analysis.h>

typedef HC_VEC(struct hc_damage) hc_findings;

// The heap's damage, sorted by address. Where there is none and the allocator itself aborted the
// process, one finding made from that; its `bytes` are empty. Builds no other stage.
const hc_findings *hc_analysis_findings(struct hc_analysis *analysis);

// "overflow", "double free" and so on.
const char *hc_damage_kind_name(enum hc_damage_kind kind);

// A word in a root or an anchored allocation that points at the start of a free chunk. Most are
// harmless leftovers, so they are hints and never findings.
struct hc_dangling {
	struct hc_anchor anchor; // `root` means nothing where there is a holder
	hc_id holder;		 // HC_NO_ID for a root
};

struct hc_danglers {
	HC_VEC(struct hc_dangling) first; // roots first, then by address
	uint64_t count;
};

// Counts those into the members of `targets`, which are free, and keeps the first `limit`. Builds
// no names. The caller frees `first.items`. False if cancelled.
bool hc_analysis_danglers(struct hc_analysis *analysis, const uint64_t *targets, uint64_t limit,
			  struct hc_danglers *out);
