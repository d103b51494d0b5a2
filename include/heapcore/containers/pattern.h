// The kinds of block that containers are made of, as far as they can be told without types.
#pragma once

#include <heapcore/util/alloc.h>

#define HC_NO_ENTRY (-1)

struct hc_pattern {
	const char *name;      // with its '%'; variants of one layout share a name
	const char *container; // as in "std::unordered_map or set"
	bool is_node;	       // one of many blocks, each with one element
	bool holds_text;
	// The word of the header that owns the first such block; HC_NO_ENTRY where none does.
	int entry;
	// A bit for each leading word of the block through which it owns further blocks of the same
	// container. Other references to those, such as back links, own nothing. The last bit
	// stands for all later words too.
	uint64_t owning_words;
};

// Steps through all patterns; NULL past the last.
const struct hc_pattern *hc_pattern_at(size_t index);

// True where the word with this index in a block owns further blocks of its container.
static inline bool hc_pattern_owns_through(const struct hc_pattern *pattern, uint64_t index)
{
	return pattern->owning_words >> HC_MIN(index, 63) & 1;
}

// How much of a block is in use, in bytes.
struct hc_fill {
	uint64_t used;
	uint64_t capacity; // what the block has beyond it is the allocator's rounding
	uint64_t elements; // in the whole container; 0 where unknown
};
