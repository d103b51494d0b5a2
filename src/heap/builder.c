// Turns the regions that allocators found into the finished index.
#include <heapcore/heap/builder.h>

#include "heap/layers.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

struct hc_cell *hc_heap_cells(struct hc_heap *heap, size_t count)
{
	HC_PUSH(&heap->blocks, hc_alloc_table(count, sizeof(struct hc_cell)));
	return HC_LAST(&heap->blocks);
}

// Only a damaged core has two owners for one byte; the first keeps it.
static size_t drop_overlaps(void *items, size_t count, size_t item_size)
{
	char *bytes = items;
	uint64_t end = 0;
	size_t kept = 0;

	hc_sort(items, count, item_size, hc_compare_u64);
	for (size_t i = 0; i < count; i++) {
		const struct hc_range *range = (const void *)(bytes + i * item_size);
		if (range->start < end || !hc_range_size(*range))
			continue;
		end = range->end;
		memmove(bytes + kept++ * item_size, range, item_size);
	}
	return kept;
}

static void rank_region(void *context, size_t index, unsigned worker)
{
	struct hc_heap *heap = context;
	struct hc_region *region = &heap->regions.items[index];
	size_t cells = hc_cells_for(hc_range_size(region->range), region->shift);
	hc_u32s samples = {0};
	uint64_t rank = 0;

	(void)worker;
	region->bytes = hc_mem_view(heap->mem, region->range.start, hc_range_size(region->range));
	region->count = 1;
	if (!region->cells)
		return;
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

// Slots of 1 MiB, unless the addresses lie so far apart that the top level would be large. Top
// entries without a region share the first table, whose zeros match nothing but the first region.
static void build_directory(struct hc_heap *heap)
{
	enum {
		SLOT_SHIFT = 20,
		TOP_BITS = 18,
		MOST_TABLES = 1 << 13
	};
	uint64_t base = heap->bounds.start, span = hc_range_size(heap->bounds);
	unsigned shift = SLOT_SHIFT;
	hc_u32s tables = {0};

	while (span >> shift >> HC_DIRECTORY_BITS >>
	       (heap->regions.count > MOST_TABLES * 64 ? 13 : TOP_BITS))
		shift++;
	heap->directory_shift = shift;
	heap->directory_top = hc_alloc((span >> shift >> HC_DIRECTORY_BITS) + 1, sizeof(uint32_t));
	for (size_t slot = 0; slot < HC_DIRECTORY_SLOTS; slot++)
		HC_PUSH(&tables, 0);

	size_t first = 0;
	HC_EACH(region, &heap->regions) {
		uint64_t last = (region->range.end - 1 - base) >> shift >> HC_DIRECTORY_BITS;
		for (uint64_t top = (region->range.start - base) >> shift >> HC_DIRECTORY_BITS;
		     top <= last; top++) {
			if (heap->directory_top[top])
				continue;
			heap->directory_top[top] = tables.count;
			for (uint64_t slot = 0; slot < HC_DIRECTORY_SLOTS; slot++) {
				uint64_t offset = ((top << HC_DIRECTORY_BITS) + slot) << shift;
				while (first + 1 < heap->regions.count &&
				       heap->regions.items[first].range.end - base <= offset)
					first++;
				HC_PUSH(&tables, first);
			}
		}
	}
	heap->directory = tables.items;
}

static struct hc_error *number_allocations(struct hc_heap *heap)
{
	heap->regions.count =
		drop_overlaps(heap->regions.items, heap->regions.count, sizeof(struct hc_region));
	hc_parallel(heap->regions.count, rank_region, heap);
	if (hc_cancelled())
		return hc_error_cancelled();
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
	build_directory(heap);
	heap->used = hc_bitmap_create(heap->count);
	heap->free = hc_bitmap_create(heap->count);
	heap->thread_cached = hc_bitmap_create(heap->count);
	heap->unmerged = hc_bitmap_create(heap->count);
	hc_bitmap_set_range(heap->used, 0, heap->count);
	return NULL;
}

struct hc_error *hc_heap_create(const struct hc_process *process,
				const struct hc_allocator_ops *const *allocators, size_t count,
				struct hc_caveats *caveats, struct hc_heap **out)
{
	struct hc_heap *heap = HC_NEW(struct hc_heap);

	heap->mem = &process->core->mem;
	for (size_t i = 0; i < count; i++) {
		size_t first = heap->regions.count;
		void *state = allocators[i]->find(process, heap, caveats);
		for (size_t added = first; added < heap->regions.count; added++)
			heap->regions.items[added].allocator = heap->allocators.count;
		if (state)
			HC_PUSH(&heap->allocators, {allocators[i], state});
	}
	struct hc_error *error = number_allocations(heap);
	HC_EACH(allocator, &heap->allocators)
		if (!error)
			allocator->ops->classify(allocator->state);
	if (!error)
		hc_heap_find_layers(heap, process->core);
	if (error || hc_cancelled()) {
		hc_heap_destroy(heap);
		return error ? error : hc_error_cancelled();
	}
	heap->claims.count =
		drop_overlaps(heap->claims.items, heap->claims.count, sizeof(struct hc_claim));
	hc_ranges_normalize(&heap->lost);
	HC_SORT(&heap->pins, hc_compare_u32);
	HC_SORT(&heap->damage, hc_compare_u64);
	*out = heap;
	return NULL;
}
