// From regions to ids, and the directory that leads back.
#include "heap/steps.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#include <assert.h>

struct hc_cell *hc_heap_cells(struct hc_heap *heap, size_t count)
{
	HC_PUSH(&heap->tables, hc_alloc_table(count, sizeof(struct hc_cell)));
	return HC_LAST(&heap->tables);
}

static void rank_cells(void *regions, size_t index, unsigned worker)
{
	struct hc_region *region = ((struct hc_region **)regions)[index];
	size_t cells = hc_cells_for(hc_range_size(region->range), region->shift);
	hc_u32s samples = {0};
	uint64_t rank = 0;

	(void)worker;
	for (size_t i = 0; i < cells; i++) {
		region->cells[i].rank = rank;
		rank += __builtin_popcount(region->cells[i].starts);
		if (rank > 32 * samples.count)
			HC_PUSH(&samples, i);
	}
	HC_PUSH(&samples, cells - 1);
	region->samples = samples.items;
	region->count = HC_MIN(rank, UINT32_MAX);
}

static void count_allocations(struct hc_heap *heap)
{
	HC_FREE_VEC HC_VEC(struct hc_region *) bitmaps = {0};

	HC_EACH(region, &heap->regions) {
		uint64_t size = hc_range_size(region->range);
		assert(size && (region == heap->regions.items ||
				region[-1].range.end <= region->range.start));
		if (region->count)
			continue;
		region->bytes = hc_mem_view(heap->mem, region->range.start, size);
		region->samples = NULL;
		if (region->cells) {
			assert(!region->stride);
			HC_PUSH(&bitmaps, region);
		} else if (region->stride) {
			assert(size <= UINT32_MAX && (size + region->gap) % region->stride == 0);
			region->count = (size + region->gap) / region->stride;
		} else {
			region->count = 1;
		}
	}
	hc_parallel(bitmaps.count, rank_cells, bitmaps.items);
	HC_EACH(region, &bitmaps)
		HC_PUSH(&heap->tables, (*region)->samples);
}

// Covers the addresses from `start` on; `first` is the first region that ends after that. There are
// many slots to a region, since slabs may crowd into a small part of the table.
static struct hc_directory_table add_table(const struct hc_heap *heap, uint64_t start, size_t first,
					   hc_u32s *slots)
{
	enum {
		SLOTS_A_REGION = 32,
		MOST_BITS = 18,
		FEW_REGIONS = 1 << 13 // can afford a large table each
	};
	const struct hc_region *regions = heap->regions.items;
	unsigned shift = heap->directory.shift, bits = heap->regions.count <= FEW_REGIONS ? 10 : 0;
	size_t end = first + 1;

	while (end < heap->regions.count && (regions[end].range.start - start) >> shift == 0)
		end++;
	while (bits < MOST_BITS && 1U << bits < SLOTS_A_REGION * (end - first))
		bits++;
	struct hc_directory_table table = {slots->count, bits};
	for (uint64_t slot = 0; slot <= 1U << bits; slot++) {
		while (first + 1 < heap->regions.count &&
		       regions[first].range.end - start <= slot << (shift - bits))
			first++;
		HC_PUSH(slots, first);
	}
	return table;
}

// A table covers 1 GiB, unless the addresses lie so far apart that there would be too many. Those
// without a region share the first two slots, whose zeros match nothing but the first region.
static void build_directory(struct hc_heap *heap)
{
	enum {
		SMALLEST_SHIFT = 30,
		MOST_TABLES = 1 << 18
	};
	struct hc_directory *directory = &heap->directory;
	uint64_t base = heap->bounds.start, span = hc_range_size(heap->bounds);
	hc_u32s slots = {0}, by_id = {0};
	unsigned shift = SMALLEST_SHIFT;

	while (span >> shift >= MOST_TABLES)
		shift++;
	directory->shift = shift;
	directory->tables = hc_alloc((span >> shift) + 1, sizeof(*directory->tables));
	HC_PUSH(&slots, 0);
	HC_PUSH(&slots, 0);
	HC_EACH(region, &heap->regions) {
		size_t index = region - heap->regions.items;
		for (uint64_t table = (region->range.start - base) >> shift;
		     table <= (region->range.end - 1 - base) >> shift; table++)
			if (!directory->tables[table].first_slot)
				directory->tables[table] =
					add_table(heap, base + (table << shift), index, &slots);
		while (by_id.count * HC_IDS_A_SLOT < region->first_id + region->count)
			HC_PUSH(&by_id, index);
	}
	HC_PUSH(&by_id, heap->regions.count - 1);
	directory->slots = slots.items;
	directory->by_id = by_id.items;
}

void hc_heap_clear_states(struct hc_heap *heap)
{
	uint64_t **bitmaps[] = {&heap->used, &heap->free, &heap->thread_cached};

	for (size_t i = 0; i < HC_LENGTH(bitmaps); i++) {
		*bitmaps[i] = hc_bitmap_create(heap->count);
		HC_PUSH(&heap->tables, *bitmaps[i]);
	}
}

struct hc_error *hc_heap_number(struct hc_heap *heap)
{
	count_allocations(heap);
	if (hc_cancelled())
		return hc_error_cancelled();
	heap->count = 0;
	HC_EACH(region, &heap->regions) {
		region->first_id = heap->count;
		heap->count += region->count;
	}
	if (heap->count > HC_MAX_IDS)
		return hc_error_new(
			"the heap has more than the limit of %s allocations; take a core "
			"earlier in the process's life",
			hc_grouped(HC_MAX_IDS).text);
	if (heap->regions.count)
		heap->bounds = (struct hc_range){heap->regions.items[0].range.start,
						 HC_LAST(&heap->regions).range.end};
	free(heap->directory.tables);
	free(heap->directory.slots);
	free(heap->directory.by_id);
	build_directory(heap);
	return NULL;
}
