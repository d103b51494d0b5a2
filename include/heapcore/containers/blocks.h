// Reading allocations, in passes that meet tens of millions.
#pragma once

#include <heapcore/debuginfo/object.h>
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

	if (region && region->bytes && region->cells && id - block->id <= NEAR &&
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
	if (!region || block->id != id) {
		// Through a copy, so that the caller's block can stay in registers.
		struct hc_allocation far = *block;
		hc_heap_seek(heap, &far, id);
		*block = far;
	}
}

static inline bool hc_block_next(const struct hc_heap *heap, const uint64_t *members, size_t from,
				 size_t to, struct hc_allocation *block)
{
	size_t id = hc_bitmap_next(members, block->region ? block->id + 1 : from, to);

	if (id < to)
		hc_block_advance(heap, block, id);
	return id < to;
}

// As HC_EACH_ALLOCATION, for such a pass.
// NOLINTBEGIN(bugprone-macro-parentheses): `block` is a declarator
#define HC_EACH_BLOCK(block, heap, members, from, to) \
	for (struct hc_allocation block = {0}; hc_block_next(heap, members, from, to, &block);)
// NOLINTEND(bugprone-macro-parentheses)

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
