// Allocations whose verdict rests on a word that may not mean what it seems.
#pragma once

#include <heapcore/analysis/analysis.h>

enum hc_doubt {
	HC_DOUBT_NONE,
	// Anchored, but only through one of these:
	HC_DOUBT_UNJOINED_THREAD,
	HC_DOUBT_OPEN_STREAM,
	HC_DOUBT_UNWRITTEN_SLOT,
	HC_DOUBT_STALE_WORD,
	// Leaked, unless one of these holds it:
	HC_DOUBT_TAGGED_POINTER,
	HC_DOUBT_UNALIGNED_POINTER,
	HC_DOUBT_POINTER_PAST_END,
};

struct hc_doubts {
	uint64_t *anchored, *leaked; // bitmaps by id
	// Finished threads that were never joined, and whose handle is gone; with their stacks'
	// bytes.
	struct hc_total lost_threads;

	struct hc_analysis *analysis;
	uint8_t *kinds;	     // by id; unset for the stale ones
	struct hc_map slots; // from an id to the doubtful word that points at it
	struct hc_names *sentences;
};

// Marks the heap as it goes, so it is best asked for before what is anchored.
const struct hc_doubts *hc_analysis_doubts(struct hc_analysis *analysis);
enum hc_doubt hc_doubt_of(const struct hc_doubts *doubts, hc_id id);
// Why an allocation is doubtful, with the place of the word in question; or NULL.
const char *hc_doubt_reason(const struct hc_doubts *doubts, hc_id id);
