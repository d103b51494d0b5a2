// Allocations that follow each other without a break. A region has one of three shapes, and all
// that a look-up needs is data on it, so that hot loops call no allocator.
//
// A bitmap has one bit for each granule, set where an allocation starts, and beside every 32 bits
// the number of starts before them. So a pointer becomes an id with one read, and a size is the
// distance to the next start. A fixed stride, as in a slab, needs only a division. A single block
// has neither cells nor a stride.
#pragma once

#include <heapcore/util/range.h>

typedef uint32_t hc_id;
#define HC_NO_ID UINT32_MAX
#define HC_MAX_IDS 0x7ffffff0U
#define HC_NO_ARENA UINT32_MAX

struct hc_cell {
	uint32_t starts, rank;
};

struct hc_region {
	// Set by the allocator.
	struct hc_range range; // from the first one's address to the last one's end
	struct hc_cell *cells;
	uint32_t stride; // from one address to the next; such a region is smaller than 4 GiB
	uint32_t arena;	 // HC_NO_ARENA for an allocation with a mapping of its own
	uint8_t shift;	 // log2 of the granule
	uint8_t gap;	 // bytes from an allocation's end to the next one's address
	uint8_t header;	 // bytes from the address that the allocator links by, to the user's

	// Set by the index.
	uint8_t allocator; // index into the heap's `allocators`
	hc_id first_id;
	uint32_t count;
	const uint8_t *bytes; // NULL unless one span holds the whole range
	uint32_t *samples;    // the cell of every 32nd allocation
};
typedef HC_VEC(struct hc_region) hc_regions;

// Each address that follows lies within the region.
static inline const struct hc_cell *hc_region_cell(const struct hc_region *region, uint64_t address)
{
	return &region->cells[(address - region->range.start) >> region->shift >> 5];
}

static inline bool hc_region_starts_at(const struct hc_region *region, uint64_t address)
{
	uint64_t offset = address - region->range.start;

	if (!region->cells)
		return region->stride ? (uint32_t)offset % region->stride == 0 : !offset;
	return !(offset & ((1U << region->shift) - 1)) &&
	       hc_region_cell(region, address)->starts >> (offset >> region->shift) % 32 & 1;
}

// True for the address of a block's header, as an allocator with headers leaves them lying around.
// It is also the last word of the allocation before, so it may be a real pointer all the same.
static inline bool hc_region_is_header(const struct hc_region *region, uint64_t address)
{
	return region->header && address + region->header < region->range.end &&
	       hc_region_starts_at(region, address + region->header);
}

// HC_NO_ID in the gap between two allocations.
static inline hc_id hc_region_id(const struct hc_region *region, uint64_t address)
{
	uint64_t offset = address - region->range.start, granule = 1U << region->shift;

	if (!region->cells) {
		if (!region->stride)
			return region->first_id;
		bool in_gap = (uint32_t)offset % region->stride >= region->stride - region->gap;
		return in_gap ? HC_NO_ID : region->first_id + (uint32_t)offset / region->stride;
	}
	uint64_t to_next = granule - (offset & (granule - 1));
	if (to_next <= region->gap && hc_region_starts_at(region, address + to_next))
		return HC_NO_ID;
	const struct hc_cell *cell = hc_region_cell(region, address);
	return region->first_id + cell->rank - 1 +
	       __builtin_popcount(cell->starts << (31 - (offset >> region->shift) % 32));
}

// The starts in at least the 32 granules after this one, as bits; 0 unless the region is a bitmap.
static inline uint64_t hc_region_later_starts(const struct hc_region *region, uint64_t granule)
{
	if (!region->cells)
		return 0;
	const struct hc_cell *cell = &region->cells[granule / 32];
	return ((uint64_t)cell[1].starts << 32 | cell->starts) >> granule % 32 >> 1;
}
