// Why the process died: from its signal to the block, as far as the core shows.
#pragma once

#include <heapcore/analysis/analysis.h>
#include <heapcore/util/text.h>

enum hc_crash_kind {
	HC_CRASH_NONE, // the process was only dumped
	HC_CRASH_HEAP_BUG,
	HC_CRASH_NULL_POINTER,
	HC_CRASH_WILD_POINTER,
	HC_CRASH_STACK_OVERFLOW,
	HC_CRASH_ABORT, // for a reason that is not the heap's
	HC_CRASH_OTHER,
};

struct hc_crash {
	enum hc_crash_kind kind;
	bool is_heap_bug; // of a kind that `corruption` knows
	bool is_proven;	  // otherwise it is only probable, and no finding
	uint64_t block; // the allocation whose owner misbehaved; 0 where there is none, or unknown

	enum hc_damage_kind bug;
	const struct hc_damage *damage; // the heap's own, where that explains the crash; or NULL
	char *account;			// what happened, as a clause; none of the heap's contents
	size_t call;			// of the first thread: the one that ran into the bug

	// Each is 0 where it does not apply.
	const char *access; // "read", "write", "call" or "return"
	uint64_t address;   // that it failed at
	uint64_t pointer;   // the stale one, or what the allocator was given
	uint64_t slot;	    // in the heap, that the bad value was read from
};

// Costs nothing where the process was only dumped.
const struct hc_crash *hc_analysis_crash(struct hc_analysis *analysis);

// "null pointer", "use after free" and so on.
const char *hc_crash_kind_name(const struct hc_crash *crash);

// Appends one sentence, with its capital and its full stop; nothing for HC_CRASH_NONE. It has
// names and addresses, but none of the heap's contents.
void hc_crash_sentence(struct hc_analysis *analysis, const struct hc_crash *crash,
		       struct hc_text *out);
