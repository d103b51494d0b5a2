// What the parts of the inquiry into a crash share. Each hc_blame_ function returns true where it
// has filled in the crash.
#pragma once

#include <heapcore/analysis/crash.h>
#include <heapcore/code/provenance.h>

#include <inttypes.h>

enum {
	HC_NEAR_NULL = 64 << 10, // the kernel maps nothing below
	HC_MOST_CALLERS = 16	 // between the program and the place of a crash
};

struct hc_inquiry {
	struct hc_analysis *analysis;
	const struct hc_core *core;
	const struct hc_heap *heap;
	const hc_calls *calls;
	struct hc_backtracker *tracker;
	struct hc_crash *crash;
	size_t stopped; // the call that the signal stopped; handlers lie before it
};

HC_PRINTF(3, 4)
void hc_conclude(struct hc_inquiry *inquiry, enum hc_crash_kind kind, const char *format, ...);
HC_PRINTF(5, 6)
void hc_conclude_bug(struct hc_inquiry *inquiry, enum hc_damage_kind bug, uint64_t block,
		     bool is_proven, const char *format, ...);
// The heap's damage that lies nearest before the address, or just after it; NULL where none does.
const struct hc_damage *hc_damage_near(const struct hc_heap *heap, uint64_t address);
void hc_conclude_damage(struct hc_inquiry *inquiry, const struct hc_damage *damage, bool is_proven);
// True where the pointer looks like that of a block whose own mapping is gone.
bool hc_was_mapped_block(const struct hc_inquiry *inquiry, uint64_t pointer);

// What a bad value was used for.
enum hc_use {
	HC_USE_FOLLOWED,
	HC_USE_VTABLE, // a function's address was read through it
	HC_USE_CALLED,
	HC_USE_FREED,
	HC_USE_PASSED, // to the function that faulted
};

// stale.c. `is_wild` says that the value is no pointer that the program could have meant.
bool hc_blame_stale_read(struct hc_inquiry *inquiry, const struct hc_provenances *sources,
			 enum hc_use use, bool is_wild);
// Where the way to a wild value is lost: looks for the value in the free blocks.
bool hc_blame_stale_value(struct hc_inquiry *inquiry, const struct hc_provenance *source,
			  enum hc_use use);

// wild.c: all that may explain a wild value, in turn. `source` may be NULL.
bool hc_blame_wild_value(struct hc_inquiry *inquiry, const struct hc_provenances *sources,
			 uint64_t value, enum hc_use use);

// failed_call.c: for a crash within the allocator.
bool hc_blame_failed_call(struct hc_inquiry *inquiry);

// These two always fill it in.
void hc_explain_fault(struct hc_inquiry *inquiry, uint64_t address);
void hc_explain_abort(struct hc_inquiry *inquiry);
