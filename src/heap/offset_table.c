#include <heapcore/heap/heap.h>

#include <assert.h>

// Writes the offsets of `count` allocations of a bitmap, from `first` on, and up to 64 more in
// vain.
static void list_starts(const struct hc_allocation *first, size_t count, uint32_t *offsets)
{
	enum {
		UNROLLED = 12
	};
	const struct hc_region *region = first->region;
	uint64_t granule = (first->address - region->range.start) >> region->shift;
	const struct hc_cell *cell = &region->cells[granule / 32];
	uint32_t base = -(granule % 32), shift = region->shift;
	uint64_t starts = cell->starts >> granule % 32 << granule % 32;

	for (size_t done = 0; done < count; starts = (++cell)->starts, base += 32) {
		uint32_t *out = offsets + done;
		done += __builtin_popcountll(starts);
		// A fixed number of steps, some of them in vain, is quicker than a branch on each.
		while (starts) {
#pragma GCC unroll 12
			for (int i = 0; i < UNROLLED; i++, starts &= starts - 1)
				*out++ = (base + __builtin_ctzll(starts | 1ULL << 32)) << shift;
		}
	}
}

// In groups of a fixed size, which compilers turn into vector instructions.
static void subtract_neighbours(const uint32_t *restrict offsets, size_t count, uint32_t gap,
				uint32_t *restrict sizes)
{
	enum {
		GROUP = 8
	};
	size_t done = 0;

	for (; done + GROUP <= count; done += GROUP)
		for (size_t i = 0; i < GROUP; i++)
			sizes[done + i] = offsets[done + i + 1] - offsets[done + i] - gap;
	for (; done < count; done++)
		sizes[done] = offsets[done + 1] - offsets[done] - gap;
}

// `count` allocations of one region, from `first` on, go to the table's rows from `row` on.
static void list_region(struct hc_offset_table *table, size_t row, const struct hc_heap *heap,
			const struct hc_allocation *first, size_t count)
{
	const struct hc_region *region = first->region;
	uint32_t *offsets = table->offsets + row, *sizes = table->sizes + row;
	uint32_t first_offset = first->address - table->address, gap = region->gap;

	if (!region->cells) {
		for (size_t i = 0; i < count; i++) {
			offsets[i] = first_offset + i * region->stride;
			sizes[i] = first->size;
		}
		return;
	}
	list_starts(first, count, offsets);
	subtract_neighbours(offsets, count - 1, gap, sizes);
	for (size_t i = 0; first_offset && i < count; i++)
		offsets[i] += first_offset;
	sizes[count - 1] = hc_heap_get(heap, first->id + count - 1).size;
}

bool hc_offset_table_fill(struct hc_offset_table *table, const struct hc_heap *heap, size_t from,
			  size_t to)
{
	assert(from < to && to - from <= HC_BLOCK_IDS);
	struct hc_allocation first = hc_heap_get(heap, from), last = hc_heap_get(heap, to - 1);
	uint64_t span = last.address + last.size - first.address;

	table->address = first.address;
	table->bytes = span <= UINT32_MAX ? hc_mem_view(heap->mem, first.address, span) : NULL;
	for (size_t id = from, count; table->bytes && id < to; id += count) {
		hc_heap_seek(heap, &first, id);
		count = HC_MIN(to, first.region->first_id + first.region->count) - id;
		list_region(table, id - from, heap, &first, count);
	}
	return table->bytes;
}
