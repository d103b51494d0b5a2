// What each allocation is. Passes fill the table, the surest source last but for the fallbacks;
// after that threads may share it. Unknown is better than wrong.
#pragma once

#include <heapcore/graph/roots.h>
#include <heapcore/symbols/binaries.h>

enum hc_type_source {
	HC_SOURCE_NONE,
	HC_SOURCE_CONTENTS,
	HC_SOURCE_OWNER,
	HC_SOURCE_GUESS,
	HC_SOURCE_PATTERN,
	HC_SOURCE_VTABLE,
	HC_SOURCE_DWARF,
};
// As JSON has it; NULL for HC_SOURCE_NONE.
const char *hc_type_source_name(enum hc_type_source source);

struct hc_type {
	const char *name; // NULL for label 0, the unknown type
	enum hc_type_source source;
	const char *remark;  // for `describe`, such as the other candidates of a guess; or NULL
	const void *details; // the business of the pass that added it
};

// How a container holds a block.
struct hc_pattern {
	const char *name; // with its '%'
	bool is_node;	  // one of many blocks, each with one element
	bool holds_text;
	// A bit for each leading word of the block through which it owns further blocks of the same
	// container. Other references to those, such as back links, own nothing. The last bit
	// stands for all later words too.
	uint64_t owning_words;
};

// How much of a block its container uses.
struct hc_fill {
	uint64_t used,
		capacity;  // bytes; what the block has beyond the capacity is malloc's rounding
	uint64_t elements; // in the whole container; 0 where unknown
};

enum {
	HC_HOLDER_BITS = 56
};

struct hc_types {
	const struct hc_roots *roots; // and through them the heap, the process and the core
	struct hc_binaries *binaries;
	HC_VEC(struct hc_type) list;
	uint32_t *labels; // for each id, an index into `list`
	// For each id, 0 or where the container that owns the block lies, under HC_HOLDER_BITS. The
	// bits above are its pattern's number, 0 for a container known from DWARF alone. A block
	// that is shared, or whose rival headers cannot be told apart, has a pattern but no place.
	uint64_t *holders;
	hc_u64s idle_words; // sorted: references that lie in a container's unused capacity
	struct hc_names strings;
	struct hc_map by_key;
};

struct hc_types *hc_types_create(const struct hc_roots *roots, struct hc_binaries *binaries);
void hc_types_destroy(struct hc_types *types);
// The label of this type, which is added if new; the strings are copied. One thread at a time.
uint32_t hc_types_add(struct hc_types *types, struct hc_type type);

static inline const struct hc_type *hc_types_of(const struct hc_types *types, hc_id id)
{
	return &types->list.items[types->labels[id]];
}

static inline uint64_t hc_types_holder(const struct hc_types *types, hc_id id)
{
	return types->holders[id] & ((1ULL << HC_HOLDER_BITS) - 1);
}
