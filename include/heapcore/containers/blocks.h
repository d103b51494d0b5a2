// Reading allocations, in passes that meet tens of millions.
#pragma once

#include <heapcore/debuginfo/object.h>
#include <heapcore/heap/heap.h>

// For each step of a pass in address order that reads the blocks. It fetches memory ahead, across
// the ends of pages too.
static inline void hc_block_fetch_ahead(const struct hc_allocation *block)
{
	enum {
		AHEAD = 2048
	};

	if (block->region->bytes && block->address + AHEAD < block->region->range.end)
		__builtin_prefetch(block->bytes + AHEAD);
}

// hc_heap_used_at(), but not inline.
bool hc_block_at_slowly(const struct hc_heap *heap, uint64_t pointer, struct hc_allocation *out);

// As hc_heap_used_at(), with one read of the index for a small block.
static inline __attribute__((always_inline)) bool
hc_block_at(const struct hc_heap *heap, uint64_t pointer, struct hc_allocation *out)
{
	uint64_t address = pointer & heap->mem->address_mask;
	const struct hc_region *region = hc_heap_region(heap, address);

	if (!region)
		return false;
	if (region->cells && region->bytes) {
		uint64_t offset = address - region->range.start, granule = offset >> region->shift;
		const struct hc_cell *cell = &region->cells[granule / 32];
		uint64_t starts = ((uint64_t)cell[1].starts << 32 | cell->starts) >> granule % 32;
		uint32_t index =
			cell->rank + __builtin_popcount(cell->starts & ((1U << granule % 32) - 1));
		if (granule << region->shift != offset || !(starts & 1))
			return false;
		if (starts > 1 && index + 1 < region->count) {
			*out = (struct hc_allocation){
				region->first_id + index, address,
				((__builtin_ctzll(starts >> 1) + 1ULL) << region->shift) -
					region->gap,
				region->bytes + offset, region};
			return hc_bit_test(heap->used, region->first_id + index);
		}
	}
	return hc_block_at_slowly(heap, pointer, out);
}

// Fetches from memory what a look at the block there will read.
static inline void hc_block_prefetch(const struct hc_heap *heap, uint64_t address)
{
	const struct hc_region *region = hc_heap_region(heap, address);

	if (region && region->bytes)
		__builtin_prefetch(region->bytes + (address - region->range.start));
	if (region && region->cells)
		__builtin_prefetch(hc_region_cell(region, address));
}

// The word with this index, or 0.
static inline uint64_t hc_block_word(const struct hc_heap *heap, const struct hc_allocation *block,
				     uint64_t index)
{
	return hc_allocation_word(heap, block, index * heap->mem->word);
}

// The block's bytes from an offset on.
static inline struct hc_object hc_block_object(const struct hc_allocation *block, uint64_t offset)
{
	return hc_object_from(&(struct hc_object){block->address, block->size, block->bytes, NULL},
			      offset);
}

// As hc_object_at(), and quicker within the heap.
static inline struct hc_object hc_heap_object(const struct hc_heap *heap, uint64_t address,
					      uint64_t size)
{
	const struct hc_region *region = hc_heap_region(heap, address);

	if (!region || !region->bytes || region->range.end - address < size)
		return hc_object_at(heap->mem, address, size);
	return (struct hc_object){address, size, region->bytes + (address - region->range.start),
				  NULL};
}
