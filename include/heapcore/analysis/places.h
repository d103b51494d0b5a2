// Names for the places that hold pointers: roots, and fields of allocations.
#pragma once

#include <heapcore/analysis/naming.h>
#include <heapcore/naming/member_path.h>

// All zeros is an empty one. It may be filled again and again, then released once.
struct hc_place {
	struct hc_text name;	    // "shop::g_cache", "history", "server+0x8120", "stack", "rbx"
	struct hc_member_path path; // from there to the slot: ".buckets[12]", "+0x18"
	struct hc_text where;	    // "global", "in frame main, thread 71", "thread 71"
	const char *function;	    // of the frame, where known
	const char *module;	    // of a frame whose function has no name
	enum {
		HC_PLACE_PLAIN,
		HC_PLACE_SYMBOL,
		HC_PLACE_VARIABLE
	} source;
	unsigned depth; // of a variable's frame
};
void hc_place_deinit(struct hc_place *place);
#define HC_AUTO_PLACE __attribute__((cleanup(hc_place_deinit))) struct hc_place

void hc_place_of_anchor(struct hc_analysis *analysis, const struct hc_naming *naming,
			const struct hc_anchor *anchor, struct hc_place *out);
// Appends "name.member (where)".
void hc_place_write(const struct hc_place *place, struct hc_text *out);

// Appends the way from an allocation to a slot in it: ".next" or "[3]" by DWARF, else "+0x18".
// True in the first case.
bool hc_member_write(const struct hc_naming *naming, const struct hc_allocation *allocation,
		     uint64_t slot, struct hc_text *out);
// Appends "function (file:line)", as far as that is known.
void hc_frame_write(const struct hc_frame *frame, struct hc_text *out);
// The real frame in which a word of the thread's stack lies, or NULL.
const struct hc_frame *hc_frame_holding(struct hc_analysis *analysis,
					const struct hc_thread *thread, uint64_t slot);
