// What is wrong with the heap, one finding for each bug.
#pragma once

#include <heapcore/analysis/analysis.h>
#include <heapcore/naming/naming.h>

typedef HC_VEC(struct hc_damage) hc_findings;

// The heap's damage, sorted by address. Before it comes what the crash proves, where that is
// another bug; its `bytes` are empty. Without a crash, it builds no stage that costs anything.
const hc_findings *hc_analysis_findings(struct hc_analysis *analysis);

// "overflow", "double free" and so on.
const char *hc_damage_kind_name(enum hc_damage_kind kind);

// Why a pointer to a free block may be more than a leftover; the strongest first.
enum hc_link_evidence {
	HC_LINK_POINTS_BACK, // the block's remains point back at the word or its holder
	HC_LINK_IN_LIST,     // the word is one of two links of a list, and the other is sound
	HC_LINK_FITS_TYPE,   // the word is declared as a pointer to what the remains look like
	HC_LINK_PLAIN,
	HC_LINK_EVIDENCES
};

// A word in a root or an anchored allocation that points into a free one. Most are harmless
// leftovers, so they are hints and never findings.
struct hc_dangling {
	struct hc_anchor anchor; // `root` means nothing where there is a holder
	hc_id holder;		 // HC_NO_ID for a root
	enum hc_link_evidence evidence;
};

struct hc_danglers {
	HC_VEC(struct hc_dangling) first; // by evidence; then roots first, and by address
	uint64_t count;
};

struct hc_dangler_query {
	const uint64_t *targets; // a bitmap of free allocations
	// Where it is not empty, all words that point into this range count. Otherwise those that
	// point at a target's start do, and others only with evidence.
	struct hc_range within;
	uint64_t limit; // of those that are kept
};

// Builds no names, so none has HC_LINK_FITS_TYPE. The caller frees `first.items`. False if
// cancelled.
bool hc_analysis_danglers(struct hc_analysis *analysis, struct hc_dangler_query query,
			  struct hc_danglers *out);
// Those into any free allocation, with the evidence of types where the program has them.
bool hc_analysis_hints(struct hc_analysis *analysis, uint64_t limit, struct hc_danglers *out);
// The struct that the word is declared to point at, where that fits the remains; else NULL.
const char *hc_dangling_type(const struct hc_analysis *analysis, const struct hc_naming *naming,
			     const struct hc_dangling *dangling);
