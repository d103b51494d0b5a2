// Reading allocations, in passes that meet tens of millions.
#pragma once

#include <heapcore/heap/heap.h>

// As hc_heap_seek(), for a pass in address order that reads the blocks: it is inline for an id that
// is a little further on, and fetches memory ahead, across the ends of pages too.
static inline void hc_block_advance(const struct hc_heap *heap, struct hc_allocation *block,
				    hc_id id)
{
	enum {
		NEAR = 8,
		AHEAD = 2048
	};
	const struct hc_region *region = block->region;

	if (region && region->bytes && id - block->id <= NEAR &&
	    id + 1 - region->first_id < region->count)
		while (block->id < id) {
			uint64_t offset =
				block->address + block->size + region->gap - region->range.start;
			uint64_t later = hc_region_later_starts(region, offset >> region->shift);
			if (!later)
				break;
			block->id++;
			block->address = region->range.start + offset;
			block->size =
				((__builtin_ctzll(later) + 1ULL) << region->shift) - region->gap;
			block->bytes = region->bytes + offset;
			if (block->address + AHEAD < region->range.end)
				__builtin_prefetch(block->bytes + AHEAD);
		}
	if (!region || block->id != id)
		hc_heap_seek(heap, block, id);
}

static inline uint64_t hc_block_word(const struct hc_heap *heap, const struct hc_allocation *block,
				     uint64_t index)
{
	return hc_allocation_word(heap, block, index * heap->mem->word);
}

// For a make_shared block, in which the count of strong references follows the vtable.
static inline bool hc_has_strong_count(const struct hc_heap *heap,
				       const struct hc_allocation *block)
{
	return (uint32_t)hc_block_word(heap, block, 1);
}

// True where malloc could have answered a request of this size with the block.
static inline bool hc_block_fits(const struct hc_allocation *block, uint64_t request)
{
	// Rounding, and a remainder too small to split off; or whole pages of the largest kind.
	enum {
		IN_ARENA = 40,
		IN_MAPPING = 64 << 10
	};

	return request && request <= block->size &&
	       block->size - request <
		       (block->region->arena == HC_NO_ARENA ? IN_MAPPING : IN_ARENA);
}
