// Following a bin waits on memory at every step, and thrashes a core that is not in memory. But
// its links close exactly if the pairs (chunk, its forward link) are the pairs (its backward link,
// chunk), and sums of their hashes can be compared in address order. Only a ring that is whole in
// itself, yet in no bin, escapes this; no single stray write makes one of more than one chunk.
#include "glibc/bin_sums.h"

#include <heapcore/util/work.h>

enum {
	MANY_CHUNKS = 1 << 16,
	GROUP = 32,
	LARGE_IN_ANY_BUILD = 1024
};

struct sums {
	const struct hc_glibc *glibc;
	uint64_t *binned;
	uint64_t balance;
};

static uint64_t balance_of(uint64_t chunk, uint64_t forward, uint64_t back)
{
	return hc_hash_mix(hc_hash_mix(0, chunk), forward) -
	       hc_hash_mix(hc_hash_mix(0, back), chunk);
}

static uint64_t balance_of_chunk(const struct hc_glibc *glibc,
				 const struct hc_allocation *allocation)
{
	uint64_t chunk = allocation->address - 2 * glibc->word, links[4] = {0};
	size_t count = allocation->size + glibc->word >= LARGE_IN_ANY_BUILD ? 4 : 2;

	for (size_t i = 0; i < count; i++)
		links[i] = hc_allocation_word(glibc->heap, allocation, i * glibc->word);
	uint64_t balance = balance_of(chunk, links[0], links[1]) + (links[0] == chunk);
	return links[2] || links[3] ? balance + balance_of(~chunk, ~links[2], ~links[3]) : balance;
}

static void add_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct sums *sums = context;
	struct hc_allocation group[GROUP], cursor = {0};
	uint64_t balance = 0;

	(void)worker;
	for (size_t size = GROUP; size == GROUP;) {
		for (size = 0; size < GROUP &&
			       hc_heap_next(sums->glibc->heap, sums->binned, from, to, &cursor);
		     size++) {
			group[size] = cursor;
			__builtin_prefetch(cursor.bytes);
		}
		for (size_t i = 0; i < size; i++)
			balance += balance_of_chunk(sums->glibc, &group[i]);
	}
	__atomic_fetch_add(&sums->balance, balance, __ATOMIC_RELAXED);
}

bool hc_long_bins_close(const struct hc_glibc *glibc)
{
	const struct hc_heap *heap = glibc->heap;

	if (heap->lost.count || hc_bitmap_count(heap->free, heap->count) < MANY_CHUNKS)
		return false;
	HC_FREE uint64_t *binned = hc_bitmap_copy(heap->free, heap->count);
	struct sums sums = {glibc, binned, 0};
	HC_EACH(arena, &glibc->arenas) {
		hc_id top = hc_arena_top_id(glibc, arena);
		if (top != HC_NO_ID)
			hc_bit_clear(binned, top);
		for (unsigned bin = 1; bin < BIN_COUNT && arena->address && arena->system_mem;
		     bin++) {
			uint64_t head =
				hc_bin_head(hc_arena_top_field(glibc, arena), bin, glibc->word);
			uint64_t links = hc_chunk_user(glibc, head);
			sums.balance += balance_of(head, hc_mem_peek(glibc->mem, links),
						   hc_mem_peek(glibc->mem, links + glibc->word));
		}
	}
	hc_heap_parallel(heap, "checking the free lists", add_block, &sums);
	return !sums.balance;
}
