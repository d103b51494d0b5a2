// Quick ways to an allocation, for passes that meet tens of millions by address or in order.
#pragma once

#include <heapcore/heap/heap.h>

// Fills `out` for an id whose address is known, which spares the index's search for it.
static inline void hc_block_place(const struct hc_heap *heap, const struct hc_region *region,
				  hc_id id, uint64_t address, struct hc_allocation *out)
{
	uint64_t offset = address - region->range.start, later = 0;

	if (region->cells && region->bytes) {
		const struct hc_cell *cell = hc_region_cell(region, address);
		later = ((uint64_t)cell[1].starts << 32 | cell->starts) >>
			(offset >> region->shift) % 32 >> 1;
	}
	if (!later || id + 1 - region->first_id == region->count) {
		*out = hc_heap_get(heap, id);
		return;
	}
	uint64_t size = ((__builtin_ctzll(later) + 1ULL) << region->shift) - region->gap;
	*out = (struct hc_allocation){id, address, size, region->bytes + offset, region};
}

// The used allocation that starts at the address.
static inline bool hc_block_at(const struct hc_heap *heap, uint64_t pointer,
			       struct hc_allocation *out)
{
	uint64_t address = pointer & heap->mem->address_mask;
	const struct hc_region *region = hc_heap_region(heap, address);

	if (!region || !hc_region_starts_at(region, address))
		return false;
	hc_id id = hc_region_id(region, address);
	if (!hc_heap_is_used(heap, id))
		return false;
	hc_block_place(heap, region, id, address, out);
	return true;
}

// As hc_heap_seek(), and quick for any id that is a little further on.
static inline void hc_block_advance(const struct hc_heap *heap, struct hc_allocation *block,
				    hc_id id)
{
	enum {
		NEAR = 8
	};
	const struct hc_region *region = block->region;

	if (!region || id - block->id > NEAR || id - region->first_id >= region->count)
		hc_heap_seek(heap, block, id);
	while (block->id < id)
		hc_block_place(heap, region, block->id + 1,
			       block->address + block->size + region->gap, block);
}

static inline uint64_t hc_block_word(const struct hc_heap *heap, const struct hc_allocation *block,
				     uint64_t index)
{
	return hc_allocation_word(heap, block, index * heap->mem->word);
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
