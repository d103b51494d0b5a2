// From ids back to addresses and sizes.
#include <heapcore/heap/allocator.h>

#include <assert.h>

void hc_heap_destroy(struct hc_heap *heap)
{
	if (!heap)
		return;
	HC_EACH(allocator, &heap->allocators) {
		allocator->ops->destroy(allocator->state);
		hc_heap_destroy(allocator->own);
		free(allocator->precise);
	}
	HC_EACH(table, &heap->tables)
		hc_free_table(*table);
	HC_EACH(arena, &heap->arenas)
		free(arena->tids.items);
	HC_EACH(damage, &heap->damage)
		free(damage->message);
	hc_names_deinit(&heap->hidden_leaks);
	hc_map_deinit(&heap->caching_threads);
	void *owned[] = {heap->regions.items,	    heap->directory.tables, heap->directory.slots,
			 heap->directory.by_id,	    heap->precise,	    heap->allocators.items,
			 heap->arenas.items,	    heap->claims.items,	    heap->pins.items,
			 heap->runtime_roots.items, heap->lost.items,	    heap->damage.items,
			 heap->tables.items};
	for (size_t i = 0; i < HC_LENGTH(owned); i++)
		free(owned[i]);
	free(heap);
}

static const struct hc_region *region_of(const struct hc_heap *heap, hc_id id)
{
	assert(id < heap->count);
	const uint32_t *slot = &heap->directory.by_id[id / HC_IDS_A_SLOT];
	const struct hc_region *region = &heap->regions.items[slot[0]];

	for (size_t count = slot[1] - slot[0] + 1; count > 1;) {
		size_t half = count / 2;
		region += region[half].first_id <= id ? half : 0;
		count -= half;
	}
	return region;
}

// The granule at which the region's allocation number `index` starts.
static uint64_t select_granule(const struct hc_region *region, uint32_t index)
{
	const struct hc_cell *cell = region->cells + region->samples[index / 32];

	for (size_t count = region->samples[index / 32 + 1] - region->samples[index / 32] + 1;
	     count > 1;) {
		size_t half = count / 2;
		cell += cell[half].rank <= index ? half : 0;
		count -= half;
	}
	uint32_t starts = cell->starts;
	unsigned skipped = index - cell->rank, bit = 0;
	for (unsigned width = 16; width; width /= 2) {
		unsigned below = __builtin_popcount(starts >> bit & ((1U << width) - 1));
		unsigned further = -(unsigned)(below <= skipped); // no branch: it is unpredictable
		skipped -= below & further;
		bit += width & further;
	}
	return (uint64_t)(cell - region->cells) * 32 + bit;
}

static uint64_t end_of(const struct hc_region *region, uint32_t index, uint64_t granule)
{
	if (index + 1 == region->count)
		return region->range.end;
	uint64_t later = hc_region_later_starts(region, granule);
	uint64_t next =
		later ? granule + 1 + __builtin_ctzll(later) : select_granule(region, index + 1);
	return region->range.start + (next << region->shift) - region->gap;
}

// A few ids further on, the cells at hand are quicker than a search.
static uint64_t granule_after(const struct hc_allocation *allocation, hc_id id)
{
	enum {
		NEAR = 12
	};
	const struct hc_region *region = allocation->region;
	uint32_t skipped = id - allocation->id - 1;

	if (skipped < NEAR) {
		uint64_t next = (allocation->address + allocation->size + region->gap -
				 region->range.start) >>
				region->shift;
		if (!skipped)
			return next;
		uint64_t later = hc_region_later_starts(region, next);
		for (uint32_t i = 1; i < NEAR; i++)
			later &= later - (i < skipped);
		if (later)
			return next + 1 + __builtin_ctzll(later);
	}
	return select_granule(region, id - region->first_id);
}

void hc_heap_seek_far(const struct hc_heap *heap, struct hc_allocation *allocation, hc_id id)
{
	const struct hc_region *region = allocation->region;
	bool same_region = region && id - region->first_id < region->count;
	uint64_t offset, size;

	if (!same_region)
		region = region_of(heap, id);
	uint32_t index = id - region->first_id;
	if (region->cells) {
		uint64_t granule =
			same_region ? granule_after(allocation, id) : select_granule(region, index);
		offset = granule << region->shift;
		size = end_of(region, index, granule) - region->range.start - offset;
	} else {
		offset = (uint64_t)index * region->stride;
		size = region->stride ? region->stride - region->gap : hc_range_size(region->range);
	}
	allocation->id = id;
	allocation->region = region;
	allocation->address = region->range.start + offset;
	allocation->size = size;
	allocation->bytes = region->bytes
				    ? region->bytes + offset
				    : hc_mem_view(heap->mem, allocation->address, allocation->size);
}

struct hc_allocation hc_heap_get(const struct hc_heap *heap, hc_id id)
{
	struct hc_allocation allocation = {0};

	hc_heap_seek_far(heap, &allocation, id);
	return allocation;
}
