// The index of allocations. An allocator fills it (builder.h); after that threads may share it.
//
// Allocations have dense ids in address order. A region keeps one bit for each granule, set where
// an allocation starts, and beside every 32 bits the number of starts before them. So a pointer
// becomes an id with one read of the index, and a size is the distance to the next start.
#pragma once

#include <heapcore/core/mem.h>
#include <heapcore/util/bitmap.h>
#include <heapcore/util/map.h>

typedef uint32_t hc_id;
#define HC_NO_ID UINT32_MAX
#define HC_MAX_IDS 0x7ffffff0U

struct hc_cell {
	uint32_t starts, rank;
};

// Allocations that follow each other without a break.
struct hc_region {
	struct hc_range range; // from the first one's address to the last one's end
	struct hc_cell *cells; // NULL for a single allocation
	hc_id first_id;
	uint32_t count;
	uint8_t shift;	      // log2 of the granule
	uint8_t gap;	      // bytes from an allocation's end to the next one's address
	uint8_t header;	      // bytes from the address that the allocator links by, to the user's
	uint8_t allocator;    // index into the heap's `allocators`
	uint32_t arena;	      // HC_NO_ARENA for an allocation with a mapping of its own
	const uint8_t *bytes; // NULL unless one span holds the whole range
	uint32_t *samples;    // the cell of every 32nd allocation
};
#define HC_NO_ARENA UINT32_MAX

struct hc_allocation {
	hc_id id;
	uint64_t address, size;
	const uint8_t *bytes; // NULL where some are absent or apart: use hc_mem_read() then
	const struct hc_region *region;
};

struct hc_arena {
	uint64_t address;
	bool is_main;
	uint64_t size;	  // taken from the system
	hc_id top;	  // the free space at its end, or HC_NO_ID
	bool top_shrinks; // trimming the heap gives that space back
	hc_u32s tids;	  // threads that allocate from it
};

enum hc_claim_kind {
	HC_CLAIM_ARENA,	  // holds allocations and their headers
	HC_CLAIM_MAPPED,  // the mapping of a single allocation
	HC_CLAIM_RESERVE, // kept for an arena to grow into
	HC_CLAIM_STATE,	  // the allocator's own variables
};

// Memory that an allocator owns, and that is therefore no root.
struct hc_claim {
	struct hc_range range;
	enum hc_claim_kind kind;
	uint32_t arena;
};

enum hc_damage_kind {
	HC_DAMAGE_OVERFLOW,
	HC_DAMAGE_OFF_BY_ONE,
	HC_DAMAGE_UNDERFLOW,
	HC_DAMAGE_DOUBLE_FREE,
	HC_DAMAGE_WRITE_AFTER_FREE,
	HC_DAMAGE_INVALID_FREE,
	HC_DAMAGE_WILD_WRITE,
};

// One bug.
struct hc_damage {
	struct hc_range bytes;
	enum hc_damage_kind kind;
	uint64_t culprit; // the allocation whose owner misbehaved; 0 where unknown
	char *message;
};

// What the allocator said before it aborted the process.
struct hc_last_words {
	char *message;	     // NULL where there is none
	const char *meaning; // NULL where the message is not the allocator's
	enum hc_damage_kind kind;
	uint64_t pointer; // that the failing call was given, where the message says; else 0
	// What the message says of the block that the failing call was given.
	enum hc_block_state {
		HC_BLOCK_UNKNOWN,
		HC_BLOCK_CACHED,
		HC_BLOCK_UNMERGED,
		HC_BLOCK_FREE,
		HC_BLOCK_INSIDE, // no block that is in use: it may lie inside one
	} state;
};

// An allocation that the allocator itself holds, and that is anchored whatever points at it.
struct hc_pin {
	hc_id id;
	const char *name; // NULL for one that a thread is in the middle of taking or returning
};

// An allocator that was found in the process.
struct hc_allocator {
	const struct hc_allocator_ops *ops;
	void *state;
};

struct hc_heap {
	const struct hc_mem *mem;
	HC_VEC(struct hc_allocator) allocators;
	HC_VEC(struct hc_region) regions; // sorted and disjoint
	struct hc_range bounds;		  // of all regions
	// Ids that are neither used nor free stand for bytes that are no allocation.
	size_t count;
	uint64_t *used, *free;
	uint64_t *thread_cached, *unmerged; // free, but in a thread's cache or in a fast bin

	HC_VEC(struct hc_arena) arenas;
	HC_VEC(struct hc_claim) claims;	 // sorted and disjoint
	HC_VEC(struct hc_pin) pins;	 // sorted
	hc_ranges lost;			 // normalized: behind broken headers
	HC_VEC(struct hc_damage) damage; // sorted
	struct hc_last_words last_words;
	// A sentence, with the cause and the remedy, for each layer above malloc that keeps lost
	// blocks reachable. Counts stand, but the absence of leaks proves nothing.
	struct hc_names hidden_leaks;
	bool in_flux;		// caught in the middle of an update
	uint64_t map_threshold; // requests this large get a mapping of their own; 0 if unknown

	// From an address to the first region that ends after it, in two steps.
	unsigned directory_shift;
	uint32_t *directory_top, *directory;
	HC_VEC(void *) blocks; // what the regions' cells lie in
};

void hc_heap_destroy(struct hc_heap *heap);

enum {
	HC_DIRECTORY_BITS = 10,
	HC_DIRECTORY_SLOTS = (1 << HC_DIRECTORY_BITS) + 1
};

static inline const struct hc_region *hc_heap_region(const struct hc_heap *heap, uint64_t address)
{
	uint64_t offset = address - heap->bounds.start;

	if (offset >= heap->bounds.end - heap->bounds.start)
		return NULL;
	uint64_t slot = offset >> heap->directory_shift;
	const uint32_t *entry = heap->directory + heap->directory_top[slot >> HC_DIRECTORY_BITS] +
				slot % (1 << HC_DIRECTORY_BITS);
	const struct hc_region *region = &heap->regions.items[entry[0]];
	if (address >= region->range.end)
		return entry[0] == entry[1] ? NULL
					    : hc_range_find(region + 1, entry[1] - entry[0],
							    sizeof(*region), address);
	return address >= region->range.start ? region : NULL;
}

// The next four take an address within the region.
static inline const struct hc_cell *hc_region_cell(const struct hc_region *region, uint64_t address)
{
	return &region->cells[(address - region->range.start) >> region->shift >> 5];
}

static inline bool hc_region_starts_at(const struct hc_region *region, uint64_t address)
{
	uint64_t offset = address - region->range.start;

	if (!region->cells)
		return !offset;
	return !(offset & ((1U << region->shift) - 1)) &&
	       hc_region_cell(region, address)->starts >> (offset >> region->shift) % 32 & 1;
}

// True for the address of a chunk's header, as the allocator leaves them lying around. It is also
// the last word of the allocation before, so it may be a real pointer all the same.
static inline bool hc_region_is_header(const struct hc_region *region, uint64_t address)
{
	return region->cells && address + region->header < region->range.end &&
	       hc_region_starts_at(region, address + region->header);
}

// HC_NO_ID in the gap between two allocations.
static inline hc_id hc_region_id(const struct hc_region *region, uint64_t address)
{
	if (!region->cells)
		return region->first_id;
	uint64_t offset = address - region->range.start, granule = 1U << region->shift;
	uint64_t to_next = granule - (offset & (granule - 1));
	if (to_next <= region->gap && hc_region_starts_at(region, address + to_next))
		return HC_NO_ID;
	const struct hc_cell *cell = hc_region_cell(region, address);
	return region->first_id + cell->rank - 1 +
	       __builtin_popcount(cell->starts << (31 - (offset >> region->shift) % 32));
}

// The starts in at least the 32 granules after this one, as bits.
static inline uint64_t hc_region_later_starts(const struct hc_region *region, uint64_t granule)
{
	const struct hc_cell *cell = &region->cells[granule / 32];

	return ((uint64_t)cell[1].starts << 32 | cell->starts) >> granule % 32 >> 1;
}

// The id that a pointer points into, or HC_NO_ID. Tags that the processor ignores are ignored.
static inline hc_id hc_heap_find(const struct hc_heap *heap, uint64_t pointer)
{
	uint64_t address = pointer & heap->mem->address_mask;
	const struct hc_region *region = hc_heap_region(heap, address);

	return region ? hc_region_id(region, address) : HC_NO_ID;
}

// The same, but only for a pointer to the very start.
static inline hc_id hc_heap_find_start(const struct hc_heap *heap, uint64_t pointer)
{
	uint64_t address = pointer & heap->mem->address_mask;
	const struct hc_region *region = hc_heap_region(heap, address);

	return region && hc_region_starts_at(region, address) ? hc_region_id(region, address)
							      : HC_NO_ID;
}

// Both accept HC_NO_ID.
static inline bool hc_heap_is_used(const struct hc_heap *heap, hc_id id)
{
	return id != HC_NO_ID && hc_bit_test(heap->used, id);
}

static inline bool hc_heap_is_free(const struct hc_heap *heap, hc_id id)
{
	return id != HC_NO_ID && hc_bit_test(heap->free, id);
}

static inline bool hc_heap_is_header(const struct hc_heap *heap, uint64_t pointer)
{
	const struct hc_region *region = hc_heap_region(heap, pointer);

	return region && hc_region_is_header(region, pointer);
}

struct hc_allocation hc_heap_get(const struct hc_heap *heap, hc_id id);
// Moves `allocation`, which is all zeros or an earlier result, to `id`. Quickest for the next id.
void hc_heap_seek(const struct hc_heap *heap, struct hc_allocation *allocation, hc_id id);

// The sizes that, when asked of its allocator, can give this block: [start, end). A block of 120
// bytes from glibc gives [89, 121), since malloc does not split off a remainder of 16.
struct hc_range hc_heap_requests_for(const struct hc_heap *heap,
				     const struct hc_allocation *allocation);

// For dense work on the ids in [from, to): writes where each starts, as an offset from the first,
// and then where the next would. `offsets` has room for 64 more. Returns the first; its `region`
// is NULL, and nothing is written, unless all lie in one region whose bytes are in one piece.
struct hc_allocation hc_heap_list_offsets(const struct hc_heap *heap, size_t from, size_t to,
					  uint32_t *offsets);

// The used allocation that starts at the pointer. A small one ends at the next bit of the same
// cells, which spares the way back from its id.
static inline bool hc_heap_used_at(const struct hc_heap *heap, uint64_t pointer,
				   struct hc_allocation *out)
{
	uint64_t address = pointer & heap->mem->address_mask, later = 0;
	const struct hc_region *region = hc_heap_region(heap, address);
	hc_id id = region && hc_region_starts_at(region, address) ? hc_region_id(region, address)
								  : HC_NO_ID;

	if (!hc_heap_is_used(heap, id))
		return false;
	uint64_t offset = address - region->range.start;
	if (region->bytes && id + 1 - region->first_id < region->count)
		later = hc_region_later_starts(region, offset >> region->shift);
	if (later)
		*out = (struct hc_allocation){
			id, address, ((__builtin_ctzll(later) + 1) << region->shift) - region->gap,
			region->bytes + offset, region};
	else
		*out = hc_heap_get(heap, id);
	return true;
}

static inline bool hc_heap_next(const struct hc_heap *heap, const uint64_t *members, size_t from,
				size_t to, struct hc_allocation *allocation)
{
	size_t id = hc_bitmap_next(members, allocation->region ? allocation->id + 1 : from, to);

	if (id < to)
		hc_heap_seek(heap, allocation, id);
	return id < to;
}

// Visits, in address order, the members of a bitmap whose ids lie in [from, to).
// NOLINTBEGIN(bugprone-macro-parentheses): `allocation` is a declarator
#define HC_EACH_ALLOCATION(allocation, heap, members, from, to) \
	for (struct hc_allocation allocation = {0};             \
	     hc_heap_next(heap, members, from, to, &allocation);)
// NOLINTEND(bugprone-macro-parentheses)

// Calls `task` for consecutive blocks of HC_BLOCK_IDS ids, in parallel as hc_parallel() does, and
// shows `phase` as the progress. No two blocks share a word of a bitmap.
enum {
	HC_BLOCK_IDS = 1 << 13
};
void hc_heap_parallel(const struct hc_heap *heap, const char *phase,
		      void (*task)(void *context, size_t from, size_t to, unsigned worker),
		      void *context);

struct hc_total {
	uint64_t count, bytes;
};
struct hc_total hc_heap_total(const struct hc_heap *heap, const uint64_t *members);

static inline void hc_total_add(struct hc_total *total, struct hc_total more)
{
	total->count += more.count;
	total->bytes += more.bytes;
}

static inline struct hc_range hc_allocation_range(const struct hc_allocation *allocation)
{
	return (struct hc_range){allocation->address, allocation->address + allocation->size};
}

// The word at an offset, or 0 where it is absent or past the end.
static inline uint64_t hc_allocation_word(const struct hc_heap *heap,
					  const struct hc_allocation *allocation, uint64_t offset)
{
	unsigned word = heap->mem->word;

	if (offset >= allocation->size || allocation->size - offset < word)
		return 0;
	return allocation->bytes ? hc_load(allocation->bytes + offset, word)
				 : hc_mem_peek(heap->mem, allocation->address + offset);
}

// A reader of its words, for hc_words_next().
static inline struct hc_words hc_allocation_words(const struct hc_heap *heap,
						  const struct hc_allocation *allocation)
{
	enum {
		MAY_HOLD_A_HOLE = 64 << 10
	};
	struct hc_range range = hc_allocation_range(allocation);

	if (allocation->bytes && allocation->size < MAY_HOLD_A_HOLE)
		return (struct hc_words){.mem = heap->mem, .span = {range, allocation->bytes}};
	return (struct hc_words){.mem = heap->mem, .rest = range};
}
