// The index of allocations. Allocators fill it (allocator.h); after that threads may share it.
// Allocations have dense ids in address order, and every set of them is a bitmap by id.
#pragma once

#include <heapcore/core/mem.h>
#include <heapcore/heap/damage.h>
#include <heapcore/heap/region.h>
#include <heapcore/util/bitmap.h>
#include <heapcore/util/map.h>
#include <heapcore/util/total.h>

struct hc_allocation {
	hc_id id;
	uint64_t address, size;
	const uint8_t *bytes; // NULL where some are absent or apart: use hc_mem_read() then
	const struct hc_region *region;
};

// A pool of memory that an allocator manages as one.
struct hc_arena {
	uint64_t address;
	bool is_main;
	uint64_t size; // taken from the system
	hc_u32s tids;  // threads that allocate from it
};

enum hc_claim_kind {
	HC_CLAIM_ARENA,	  // holds allocations and their headers
	HC_CLAIM_MAPPED,  // the mapping of a single allocation
	HC_CLAIM_RESERVE, // kept for an arena to grow into
	HC_CLAIM_STATE,	  // the allocator's own variables
	HC_CLAIM_RECORDS, // its page maps and descriptors, where those lie apart from the blocks
};

// Memory that an allocator owns, and that is therefore no root.
struct hc_claim {
	struct hc_range range;
	enum hc_claim_kind kind;
	uint32_t arena;
};

// An allocation that the allocator itself holds, and that is anchored whatever points at it.
struct hc_pin {
	hc_id id;
	const char *name; // NULL for one that a thread is in the middle of taking or returning
};

// A variable of a script, or a pointer that a runtime holds where no scan of memory would see it.
// The runtime leaves it out of the references of the table that it lies in.
struct hc_runtime_root {
	uint64_t slot; // 0 where it is not stored as a plain word
	uint64_t value;
	// Both last as long as the heap.
	const char *name; // "app.SESSIONS", "Store::SESSIONS", "backlog"
	// "global", "constant", "in frame worker, thread 71". NULL for a root of the runtime's own,
	// which owns only what no variable of the script leads to.
	const char *where;
};

// From an address to the first region that ends after it, in two steps. The more regions a part
// of the address space has, the more slots its table gets.
struct hc_directory {
	unsigned shift; // log2 of the bytes that one table covers
	struct hc_directory_table {
		uint32_t first_slot, bits;
	} * tables;
	uint32_t *slots;
	uint32_t *by_id; // the region of each id that is a multiple of HC_IDS_A_SLOT
};
enum {
	HC_IDS_A_SLOT = 256
};

// An allocator that was found in the process.
struct hc_allocator {
	const struct hc_allocator_ops *ops;
	void *state;
	struct hc_heap *own;  // the index as it filled it, with ids and arena numbers of its own
	uint32_t first_arena; // the number that its first arena has in the whole heap
	uint64_t *precise;    // its share of the whole heap's, or NULL
};

struct hc_heap {
	const struct hc_mem *mem;
	hc_regions regions;	// sorted and disjoint
	struct hc_range bounds; // of all regions
	struct hc_directory directory;
	// Ids that are neither used nor free stand for bytes that are no allocation.
	size_t count;
	uint64_t *used, *free;
	uint64_t *thread_cached;       // free, but in a thread's cache
	struct hc_map caching_threads; // in an allocator's own index: from such a block to the tid
	// NULL, or the allocations whose references a runtime knows. A scan of their words would
	// find too many or too few: ask hc_heap_references() instead.
	uint64_t *precise;

	HC_VEC(struct hc_allocator) allocators;
	HC_VEC(struct hc_arena) arenas;
	HC_VEC(struct hc_claim) claims; // sorted and disjoint
	HC_VEC(struct hc_pin) pins;	// sorted
	HC_VEC(struct hc_runtime_root) runtime_roots;
	hc_ranges lost;			 // normalized: behind broken headers
	HC_VEC(struct hc_damage) damage; // sorted
	// A sentence, with the cause and the remedy, for each layer above malloc that keeps lost
	// blocks reachable. Counts stand, but the absence of leaks proves nothing.
	struct hc_names hidden_leaks;
	bool in_flux;	       // caught in the middle of an update
	HC_VEC(void *) tables; // what the cells, the samples and the bitmaps of states lie in
};

void hc_heap_destroy(struct hc_heap *heap);
HC_DEFINE_AUTO(hc_heap)

static inline const struct hc_region *hc_heap_region(const struct hc_heap *heap, uint64_t address)
{
	const struct hc_directory *directory = &heap->directory;
	uint64_t offset = address - heap->bounds.start;

	if (offset >= heap->bounds.end - heap->bounds.start)
		return NULL;
	struct hc_directory_table table = directory->tables[offset >> directory->shift];
	const uint32_t *slot =
		directory->slots + table.first_slot +
		(offset >> (directory->shift - table.bits) & ((1U << table.bits) - 1));
	const struct hc_region *region = &heap->regions.items[slot[0]];
	if (address >= region->range.end)
		return slot[0] == slot[1] ? NULL
					  : hc_range_find(region + 1, slot[1] - slot[0],
							  sizeof(*region), address);
	return address >= region->range.start ? region : NULL;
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
// hc_heap_seek(), but not inline.
void hc_heap_seek_far(const struct hc_heap *heap, struct hc_allocation *allocation, hc_id id);

// Moves `block`, which is all zeros or an earlier result, to `id`. Quickest for an id that is a
// little further on.
static inline void hc_heap_seek(const struct hc_heap *heap, struct hc_allocation *block, hc_id id)
{
	enum {
		NEAR = 16
	};
	const struct hc_region *region = block->region;

	if (region && region->bytes && id - block->id - 1 < NEAR &&
	    id + 1 - region->first_id < region->count) {
		uint64_t granule =
			(block->address + block->size + region->gap - region->range.start) >>
			region->shift;
		for (uint64_t later, left = id - block->id - 1;
		     (later = hc_region_later_starts(region, granule));) {
			for (; left && later & (later - 1); left--) {
				granule += __builtin_ctzll(later) + 1;
				later >>= __builtin_ctzll(later) + 1;
			}
			uint64_t granules = __builtin_ctzll(later) + 1;
			if (!left--) {
				*block = (struct hc_allocation){
					id, region->range.start + (granule << region->shift),
					(granules << region->shift) - region->gap,
					region->bytes + (granule << region->shift), region};
				return;
			}
			granule += granules;
		}
	}
	// Through a copy, so that the caller's block can stay in registers.
	struct hc_allocation far = *block;
	hc_heap_seek_far(heap, &far, id);
	*block = far;
}

// The sizes that, when asked of its allocator, can give this block: [start, end). A block of 120
// bytes from glibc gives [89, 121), since malloc does not split off a remainder of 16.
struct hc_range hc_heap_requests_for(const struct hc_heap *heap,
				     const struct hc_allocation *allocation);

// "glibc", "jemalloc" and so on.
const char *hc_heap_allocator_name(const struct hc_heap *heap,
				   const struct hc_allocation *allocation);

// For a free allocation: "in a thread's cache", "in a bin" and so on.
const char *hc_heap_where_free(const struct hc_heap *heap, const struct hc_allocation *allocation);

// The thread in whose cache a free allocation is, or 0.
uint32_t hc_heap_caching_thread(const struct hc_heap *heap, const struct hc_allocation *allocation);

// What is left of a block that was freed.
struct hc_remains {
	struct hc_range block; // a part of the free allocation, where several have merged
	uint64_t overwritten;  // bytes at its start that the allocator has set to links and keys
	bool is_intact;	       // it has merged with no other, so its end is known too
};
// Of the block that held an address of a free allocation.
struct hc_remains hc_heap_remains(const struct hc_heap *heap,
				  const struct hc_allocation *allocation, uint64_t address);

struct hc_precise_reference {
	uint64_t slot;	// where the allocation keeps it; 0 where that is no plain word
	uint64_t value; // an address within the target
};
typedef HC_VEC(struct hc_precise_reference) hc_precise_references;

// Appends the references of a member of `heap->precise`. Threads may call it at once.
void hc_heap_references(const struct hc_heap *heap, const struct hc_allocation *allocation,
			hc_precise_references *out);

// What the process printed before it aborted, where an allocator's library kept that.
struct hc_abort_message {
	const char *text;    // NULL where there is none, as are the others
	const char *author;  // the allocator's name
	const char *meaning; // NULL where the message is not about the heap
	uint64_t pointer;    // that free() or realloc() was given, where the message says; else 0
};
struct hc_abort_message hc_heap_abort_message(const struct hc_heap *heap);

enum {
	HC_BLOCK_IDS = 1 << 13
};

// For dense work on up to HC_BLOCK_IDS consecutive ids: where each lies, as an offset from the
// first.
struct hc_offset_table {
	uint64_t address;
	const uint8_t *bytes;
	uint32_t offsets[HC_BLOCK_IDS + 64], sizes[HC_BLOCK_IDS];
};

// The ids in [from, to) may lie in many regions. False unless their bytes are in one piece.
bool hc_offset_table_fill(struct hc_offset_table *table, const struct hc_heap *heap, size_t from,
			  size_t to);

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
void hc_heap_parallel(const struct hc_heap *heap, const char *phase,
		      void (*task)(void *context, size_t from, size_t to, unsigned worker),
		      void *context);

struct hc_total hc_heap_total(const struct hc_heap *heap, const uint64_t *members);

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
