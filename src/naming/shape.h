// What a container pattern is made of. A new one is a file in patterns/ and a row in HC_SHAPES.
//
// Containers are found from their headers. Every word that may point into the heap is offered to
// each shape, which looks at the words around it first, since those are in the cache, and at the
// block only then. A shape is fooled by a struct that has a header's very layout, such as a C
// buffer with a pointer, a length and a capacity, and by a stale header whose block has been
// reused at the same size; rivals.c settles what it can of the second kind.
#pragma once

#include "block.h"

#include "naming/passes.h"

// Of two shapes that claim a block with equal right, the later row wins.
#define HC_SHAPES(ROW)     \
	ROW(vector)        \
	ROW(long_string)   \
	ROW(cow_string)    \
	ROW(empty_buckets) \
	ROW(old_list_node) \
	ROW(list_node)     \
	ROW(deque_block)   \
	ROW(deque_map)     \
	ROW(hash_node)     \
	ROW(hash_buckets)  \
	ROW(tree_node)

#define HC_SHAPE_NUMBER(name) HC_SHAPE_##name,
enum hc_shape_number {
	HC_SHAPE_NONE,
	HC_SHAPES(HC_SHAPE_NUMBER) HC_SHAPE_END
};

// A header's claim to a block, as `holders` has it until all are settled. The greater one wins.
#define HC_CLAIM_VERIFIED (1ULL << 63)
#define HC_CLAIM_OFF_STACK (1ULL << 62)
#define HC_CLAIM_HEADER ((1ULL << HC_HOLDER_BITS) - 1)

#define HC_LARGEST_NUMBER (1ULL << 40) // that a length or a count may be
enum {
	HC_INLINE_BYTES = 16 // of a string
};

struct hc_rival {
	uint64_t id, claim;
};
typedef HC_VEC(struct hc_rival) hc_rivals;

// One thread's part in the search.
struct hc_finder {
	_Alignas(64) struct hc_naming *types;
	const struct hc_heap *heap;
	unsigned word;
	bool on_stack;	   // where the header in hand lies
	uint64_t *visited; // shared: for shapes that must not go through a block twice
	hc_rivals rivals;  // claims that lost, of shapes that are not verified
	hc_u64s put_off;   // claims, for `finish`
	hc_rivals idle;	   // `claim` is an idle word, and `id` the block that says so
	// Signs of the ABI since GCC 5, less those of the one before. Summed up before `finish`.
	int64_t new_abi_lead;
};

// A word that may point into the heap, and the memory around it.
struct hc_site {
	uint64_t address, value;
	const uint8_t *bytes;
	uint64_t before, after; // readable bytes; `after` counts the word itself
	unsigned word;
	bool starts_block;
};

// The word `index` words on, or 0 outside the allocation or root.
static inline uint64_t hc_site_word(const struct hc_site *site, int index)
{
	int64_t offset = (int64_t)index * site->word;

	if (index < 0 ? (uint64_t)-offset > site->before
		      : (uint64_t)offset + site->word > site->after)
		return 0;
	return hc_load(site->bytes + offset, site->word);
}

// True where the word lies in the inline buffer of a short string, and so is no pointer.
static inline bool hc_site_in_short_string(const struct hc_site *site)
{
	for (unsigned into = 0, back = 2; into < HC_INLINE_BYTES; into += site->word, back++) {
		if (hc_site_word(site, -(int)back) != site->address - into)
			continue;
		uint64_t length = hc_site_word(site, 1 - (int)back);
		return length < HC_INLINE_BYTES && site->after + into >= HC_INLINE_BYTES &&
		       !(site->bytes - into)[length];
	}
	return false;
}

// What a container uses of one block.
struct hc_use {
	struct hc_range used; // the rest of the block is idle
	uint64_t capacity, elements;
	struct hc_range idle_in_header;
};

struct hc_shape {
	struct hc_pattern pattern;
	bool is_verified;    // by links that lead back, which chance and stale headers do not give
	unsigned link_words; // a node's first words, in which no header can start
	// What `match` needs the word after the site to be, which spares most calls of it.
	enum hc_next_word {
		HC_NEXT_ANY,
		HC_NEXT_POINTER,
		HC_NEXT_NUMBER
	} next;
	// Each may be NULL. `match` claims blocks, or puts the header off until all have been seen.
	void (*match)(struct hc_finder *finder, const struct hc_site *site);
	void (*finish)(struct hc_finder *finder, uint64_t header);
	// Runs last, once, on one thread.
	void (*conclude)(struct hc_finder *finder);
	// `out` comes with the whole block as used. `header` is 0 where it is unknown.
	bool (*use)(const struct hc_heap *heap, uint64_t header, const struct hc_allocation *block,
		    struct hc_use *out);
};

#define HC_SHAPE_DECLARATION(name) extern const struct hc_shape hc_shape_##name;
HC_SHAPES(HC_SHAPE_DECLARATION)
extern const struct hc_shape *const hc_shapes[HC_SHAPE_END];

// Both take a claim or an entry of `holders`. NULL or false where it has no shape.
static inline const struct hc_shape *hc_claim_shape(uint64_t claim)
{
	uint64_t number = (claim & ~(HC_CLAIM_VERIFIED | HC_CLAIM_OFF_STACK)) >> HC_HOLDER_BITS;

	return number < HC_SHAPE_END ? hc_shapes[number] : NULL;
}
bool hc_claim_use(const struct hc_heap *heap, uint64_t claim, const struct hc_allocation *block,
		  struct hc_use *out);

// False where the block has this claim already, or a better one.
bool hc_finder_claim(struct hc_finder *finder, enum hc_shape_number shape, uint64_t header,
		     hc_id id);
void hc_finder_put_off(struct hc_finder *finder, enum hc_shape_number shape, uint64_t header);
// Decides among each block's rivals, which it sorts.
void hc_rivals_settle(struct hc_naming *types, hc_rivals *rivals);
// True for a header that lies in the idle capacity of another container.
bool hc_header_is_stale(const struct hc_naming *types, uint64_t header);

// True where a string of `length` characters, each `width` bytes, may lie at the offset.
bool hc_block_has_string(const struct hc_heap *heap, const struct hc_allocation *block,
			 uint64_t offset, uint64_t length, unsigned width);
// Reads a header's first words. Those that are absent read as 0.
void hc_header_read(const struct hc_heap *heap, uint64_t header, uint64_t *words, unsigned count);
