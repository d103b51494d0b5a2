// What a function does, as far as its callers need to know.
#pragma once

#include "code/value.h"

#include <heapcore/code/code.h>

enum {
	HC_MOST_ARGUMENTS = 9,
	HC_SIZE_CANDIDATES = 3,
};

// A block as it comes from a call.
struct hc_new_block {
	// Only the first counts, unless the block is presumed: then any argument may be the size.
	struct hc_value sizes[HC_SIZE_CANDIDATES];
	uint32_t call, function; // as in struct hc_maker
	uint32_t maker;		 // the last that describes it, or HC_NO_INDEX
	uint16_t flags;		 // a maker's
	uint16_t is_foreign;	 // another module holds the call
};

// A store into a new block, or to where an argument points.
struct hc_effect {
	struct hc_value place, value;
	uint32_t run,
		previous; // within a function: where it is, and the last store to the same base
	uint8_t width;
	bool is_conditional;
};
typedef HC_VEC(struct hc_effect) hc_effects;

enum hc_summary_flag {
	HC_NEVER_RETURNS = 1,
	HC_GIVES_BLOCK = 2,
	HC_IS_WRAPPER = 4, // its callers are the origins of the block, even where the size varies
	HC_GIVES_THROUGH = 8, // the block is stored where argument `through` points
	HC_IS_MEMSET = 16,
	HC_IS_STRCPY = 32,
	HC_IS_STRLEN = 64,
	HC_IS_MEMCPY = 128,
};

// Values speak of its block as number 0.
struct hc_summary {
	struct hc_value result;
	struct hc_new_block block;
	uint32_t first_effect, effect_count;
	uint32_t flags;
	uint16_t through, through_offset;
};

struct hc_shared_summary {
	uint64_t name; // by hc_hash_text()
	struct hc_summary summary;
};
typedef HC_VEC(struct hc_shared_summary) hc_shared_summaries;

// Appends those of the allocators' entry points, and of a few other standard functions.
void hc_summaries_of_standard_functions(hc_shared_summaries *out);
