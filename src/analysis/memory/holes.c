// Adjacent free blocks form a hole. Its whole pages may or may not be resident. Its ends, which are
// all of a small hole, share their pages with blocks in use: those are taken to be resident, and no
// allocator can give them back.
#include "analysis/memory/holes.h"

#include <heapcore/util/work.h>

enum {
	BYTES_A_SAMPLE = 16 << 10
};

struct hole {
	struct hc_range range;
	size_t first_id, end_id;
};

static hc_id neighbour_of(const struct hc_heap *heap, const struct hc_region *region,
			  const struct hole *hole)
{
	if (hole->end_id < region->first_id + region->count && hc_heap_is_used(heap, hole->end_id))
		return hole->end_id;
	return hole->first_id > region->first_id && hc_heap_is_used(heap, hole->first_id - 1)
		       ? hole->first_id - 1
		       : HC_NO_ID;
}

static void add_hole(struct hc_memory *memory, const struct hc_heap *heap,
		     const struct hc_pages *pages, const struct hc_region *region,
		     const struct hole *hole, uint64_t free_bytes)
{
	struct hc_allocator_memory *figures = &memory->allocators[region->allocator];
	struct hc_range whole_pages = {hc_align_up(hole->range.start, HC_PAGE),
				       hc_align_down(hole->range.end, HC_PAGE)};
	uint64_t in_pages = HC_MIN(hc_range_size(whole_pages), free_bytes);
	uint64_t resident = free_bytes - in_pages, before = memory->free_resident;
	hc_id neighbour = neighbour_of(heap, region, hole);

	if (neighbour != HC_NO_ID) {
		figures->in_holes += resident;
		figures->holes++;
	}
	if (in_pages)
		resident += HC_MIN(hc_pages_resident(pages, whole_pages), in_pages);
	figures->free_resident += resident;
	memory->free_resident += resident;
	uint64_t samples = memory->free_resident / BYTES_A_SAMPLE - before / BYTES_A_SAMPLE;
	if (samples && neighbour != HC_NO_ID)
		HC_PUSH(&memory->neighbours, {neighbour, samples * BYTES_A_SAMPLE});
}

void hc_holes_add_region(struct hc_memory *memory, const struct hc_heap *heap,
			 const struct hc_pages *pages, const struct hc_region *region)
{
	struct hole hole = {0};
	uint64_t bytes = 0, in_region = 0;

	HC_EACH_ALLOCATION(block, heap, heap->free, region->first_id,
			   region->first_id + region->count) {
		if (bytes && block.id != hole.end_id) {
			add_hole(memory, heap, pages, region, &hole, bytes);
			bytes = 0;
		}
		if (!bytes)
			hole = (struct hole){.range.start = block.address, .first_id = block.id};
		hole.range.end = block.address + block.size;
		hole.end_id = block.id + 1;
		bytes += block.size;
		in_region += block.size;
		if (region->arena != HC_NO_ARENA)
			hc_total_add(&memory->arenas[region->arena].free,
				     (struct hc_total){1, block.size});
	}
	if (bytes)
		add_hole(memory, heap, pages, region, &hole, bytes);
	memory->allocators[region->allocator].free += in_region;
	memory->parts[HC_PART_FREE] += in_region;
}

// The size of the blocks beside most of an allocator's free, resident memory; or 0.
static uint64_t usual_neighbour_size(const struct hc_memory *memory, const struct hc_heap *heap,
				     size_t allocator)
{
	HC_AUTO_MAP bytes_by_size = {0};

	HC_EACH(sample, &memory->neighbours) {
		struct hc_allocation block = hc_heap_get(heap, sample->id);
		if (block.region->allocator == allocator &&
		    (*hc_map_at(&bytes_by_size, block.size) += sample->bytes) >
			    memory->allocators[allocator].free_resident / 2)
			return block.size;
	}
	return 0;
}

void hc_holes_sum_up(struct hc_memory *memory, const struct hc_heap *heap)
{
	for (size_t i = 0; i < heap->allocators.count && !hc_cancelled(); i++) {
		memory->in_holes += memory->allocators[i].in_holes;
		memory->allocators[i].neighbour_size = usual_neighbour_size(memory, heap, i);
	}
}
