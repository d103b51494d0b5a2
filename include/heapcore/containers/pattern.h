// The kinds of block that containers are made of, as far as they can be told without types.
#pragma once

#include <heapcore/util/alloc.h>

#define HC_NO_ENTRY (-1)

// What a block is to its container.
enum hc_container_part {
	HC_PART_ELEMENTS, // all of them, side by side
	HC_PART_NODE,	  // one of them, or a few
	HC_PART_TABLE,	  // pointers to the nodes
	HC_PART_VALUE,	  // the one object that it points to, whose type varies
};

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

	const struct hc_container_decoder *decoder;
	enum hc_container_part part;
	bool is_verified;    // by links that lead back, which chance and stale headers do not give
	unsigned link_words; // a node's first words, in which no header can start
};

// By number, and ended by a row without a name. The first row stands for no pattern.
extern const struct hc_pattern hc_patterns[];

// Steps through all patterns; NULL past the last.
static inline const struct hc_pattern *hc_pattern_at(size_t index)
{
	return hc_patterns[index + 1].name ? &hc_patterns[index + 1] : NULL;
}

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
