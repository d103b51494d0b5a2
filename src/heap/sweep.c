// Going over all ids in parallel.
#include <heapcore/heap/heap.h>

#include <heapcore/util/work.h>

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

struct member_sum {
	const struct hc_heap *heap;
	const uint64_t *members;
	struct hc_total totals[HC_MAX_THREADS];
};

// Takes each run of neighbouring members in one step: its span, less the gaps within.
static void sum_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct member_sum *sum = context;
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
	struct member_sum sum = {.heap = heap, .members = members};
	struct hc_total total = {0};

	hc_heap_parallel(heap, "counting", sum_block, &sum);
	for (unsigned worker = 0; worker < HC_MAX_THREADS; worker++)
		hc_total_add(&total, sum.totals[worker]);
	return total;
}
