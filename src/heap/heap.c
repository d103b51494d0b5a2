// From ids back to addresses and sizes.
#include <heapcore/heap/builder.h>

#include <heapcore/util/work.h>

void hc_heap_destroy(struct hc_heap *heap)
{
	if (!heap)
		return;
	HC_EACH(allocator, &heap->allocators)
		allocator->ops->destroy(allocator->state);
	free(heap->allocators.items);
	hc_names_deinit(&heap->hidden_leaks);
	HC_EACH(region, &heap->regions)
		free(region->samples);
	HC_EACH(block, &heap->blocks)
		free(*block);
	HC_EACH(arena, &heap->arenas)
		free(arena->tids.items);
	HC_EACH(damage, &heap->damage)
		free(damage->message);
	void *owned[] = {heap->regions.items, heap->blocks.items,
			 heap->arenas.items,  heap->damage.items,
			 heap->claims.items,  heap->pins.items,
			 heap->lost.items,    heap->used,
			 heap->free,	      heap->thread_cached,
			 heap->unmerged,      heap->directory_top,
			 heap->directory,     heap->last_words.message};
	for (size_t i = 0; i < HC_LENGTH(owned); i++)
		free(owned[i]);
	free(heap);
}

static const struct hc_region *region_of(const struct hc_heap *heap, hc_id id)
{
	const struct hc_region *region = heap->regions.items;

	for (size_t count = heap->regions.count; count > 1;) {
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
	if (!region->cells || index + 1 == region->count)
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

void hc_heap_seek(const struct hc_heap *heap, struct hc_allocation *allocation, hc_id id)
{
	const struct hc_region *region = allocation->region;
	bool same_region = region && id - region->first_id < region->count;
	uint64_t granule = 0;

	if (!same_region)
		region = region_of(heap, id);
	if (region->cells)
		granule = same_region ? granule_after(allocation, id)
				      : select_granule(region, id - region->first_id);

	uint64_t offset = granule << region->shift;
	allocation->id = id;
	allocation->region = region;
	allocation->address = region->range.start + offset;
	allocation->size = end_of(region, id - region->first_id, granule) - allocation->address;
	allocation->bytes = region->bytes
				    ? region->bytes + offset
				    : hc_mem_view(heap->mem, allocation->address, allocation->size);
}

struct hc_allocation hc_heap_get(const struct hc_heap *heap, hc_id id)
{
	struct hc_allocation allocation = {0};

	hc_heap_seek(heap, &allocation, id);
	return allocation;
}

struct hc_range hc_heap_requests_for(const struct hc_heap *heap,
				     const struct hc_allocation *allocation)
{
	const struct hc_allocator *allocator =
		&heap->allocators.items[allocation->region->allocator];

	return allocator->ops->requests_for(allocator->state, allocation);
}

struct hc_allocation hc_heap_list_offsets(const struct hc_heap *heap, size_t from, size_t to,
					  uint32_t *offsets)
{
	enum {
		UNROLLED = 12
	};
	struct hc_allocation first = hc_heap_get(heap, from), last = hc_heap_get(heap, to - 1);
	const struct hc_region *region = first.region;
	uint64_t span = last.address + last.size + region->gap - first.address;

	if (region != last.region || !region->bytes || !region->cells || span > UINT32_MAX)
		return (struct hc_allocation){0};
	uint64_t granule = (first.address - region->range.start) >> region->shift;
	const struct hc_cell *cell = &region->cells[granule / 32];
	uint32_t base = -(granule % 32), shift = region->shift;
	uint64_t starts = cell->starts >> granule % 32 << granule % 32;
	for (size_t count = 0; count < to - from; starts = (++cell)->starts, base += 32) {
		uint32_t *out = offsets + count;
		count += __builtin_popcountll(starts);
		// A fixed number of steps, some of them in vain, is quicker than a branch on each.
		while (starts) {
#pragma GCC unroll 12
			for (int i = 0; i < UNROLLED; i++, starts &= starts - 1)
				*out++ = (base + __builtin_ctzll(starts | 1ULL << 32)) << shift;
		}
	}
	offsets[to - from] = span;
	return first;
}

struct block_loop {
	size_t count;
	void (*task)(void *context, size_t from, size_t to, unsigned worker);
	void *context;
	size_t blocks, lanes;
	size_t taken[HC_MAX_THREADS]; // from each lane
};

// Each thread has a stretch of the heap to itself, and helps with the others' when done. Pointers
// tend to stay near home, so threads then seldom write to the same part of a bitmap.
static void run_lanes(void *context, size_t own, unsigned worker)
{
	struct block_loop *loop = context;

	for (size_t i = 0; i < loop->lanes; i++) {
		size_t lane = (own + i) % loop->lanes, block;
		size_t first = lane * loop->blocks / loop->lanes,
		       end = (lane + 1) * loop->blocks / loop->lanes;
		while (!hc_cancelled() &&
		       (block = first + __atomic_fetch_add(&loop->taken[lane], 1,
							   __ATOMIC_RELAXED)) < end) {
			size_t from = block * HC_BLOCK_IDS,
			       to = HC_MIN(from + HC_BLOCK_IDS, loop->count);
			loop->task(loop->context, from, to, worker);
			hc_progress_add(to - from);
		}
	}
}

void hc_heap_parallel(const struct hc_heap *heap, const char *phase,
		      void (*task)(void *context, size_t from, size_t to, unsigned worker),
		      void *context)
{
	size_t blocks = (heap->count + HC_BLOCK_IDS - 1) / HC_BLOCK_IDS;
	struct block_loop loop = {heap->count, task, context, blocks, HC_MIN(blocks, hc_threads()),
				  {0}};

	hc_progress_begin(phase, heap->count);
	hc_parallel(loop.lanes, run_lanes, &loop);
}

struct sum {
	const struct hc_heap *heap;
	const uint64_t *members;
	struct hc_total totals[HC_MAX_THREADS];
};

// Takes each run of neighbouring members in one step: its span, less the gaps within.
static void sum_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct sum *sum = context;
	struct hc_allocation allocation = {0};
	struct hc_total total = {0};

	for (size_t id = from; (id = hc_bitmap_next(sum->members, id, to)) < to;) {
		hc_heap_seek(sum->heap, &allocation, id);
		const struct hc_region *region = allocation.region;
		uint64_t start = allocation.address, absent = ~(sum->members[id / 64] >> id % 64);
		size_t length = absent ? __builtin_ctzll(absent) : 64;
		length = HC_MIN(length, region->first_id + region->count - id);
		if (length > 1)
			hc_heap_seek(sum->heap, &allocation, id + length - 1);
		total.count += length;
		total.bytes +=
			allocation.address + allocation.size - start - (length - 1) * region->gap;
		id += length;
	}
	hc_total_add(&sum->totals[worker], total);
}

struct hc_total hc_heap_total(const struct hc_heap *heap, const uint64_t *members)
{
	struct sum sum = {.heap = heap, .members = members};
	struct hc_total total = {0};

	hc_heap_parallel(heap, "counting", sum_block, &sum);
	for (unsigned worker = 0; worker < HC_MAX_THREADS; worker++)
		hc_total_add(&total, sum.totals[worker]);
	return total;
}
