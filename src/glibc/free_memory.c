// Where malloc keeps free memory, and what it would take to give that back.
#include "glibc/malloc.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	DEFAULT_MAP_THRESHOLD = 128 << 10,
	WORTH_ADVICE = 4 << 20
};

struct free_tally {
	const struct hc_glibc *glibc;
	struct hc_account *account;
	struct hc_arena_memory *arenas;
	uint64_t binned, top, cached;
	uint64_t large; // in chunks that the default threshold would have mapped
};

// HC_NO_ID for a mapped chunk.
static hc_id top_of(const struct hc_glibc *glibc, const struct hc_region *region)
{
	return region->arena == HC_NO_ARENA
		       ? HC_NO_ID
		       : hc_arena_top_id(glibc, &glibc->arenas.items[region->arena]);
}

const char *hc_glibc_where_free(const void *state, const struct hc_allocation *allocation)
{
	const struct hc_glibc *glibc = state;
	hc_id id = hc_heap_find_start(glibc->heap, allocation->address);

	if (hc_bit_test(glibc->in_fast_bins, id))
		return "in a fast bin";
	return id == top_of(glibc, hc_heap_region(glibc->heap, allocation->address))
		       ? "the top of its arena"
		       : "in a bin";
}

// malloc_trim merges the fast bins first, then discards the whole pages of each free chunk, past
// its links. Free chunks that reach top join that, and only the main arena's top shrinks.
static void add_trimmable(struct free_tally *tally, uint32_t index, struct hc_range chunks,
			  bool reach_top)
{
	const struct hc_glibc_arena *arena = &tally->glibc->arenas.items[index];

	if (hc_range_size(chunks) < HC_PAGE ||
	    (reach_top && !(arena->is_main && arena->is_contiguous)))
		return;
	chunks.start += 4 * tally->glibc->word;
	chunks.end -= reach_top ? 0 : tally->glibc->word;
	tally->arenas[index].trimmable += tally->account->resident(tally->account->context, chunks);
}

static void add_region(struct free_tally *tally, const struct hc_region *region)
{
	const struct hc_heap *heap = tally->glibc->heap;
	size_t from = region->first_id, to = from + region->count;
	hc_id top = top_of(tally->glibc, region);
	bool has_top = top - from < region->count;
	struct hc_range neighbours = {0};

	HC_EACH_ALLOCATION(chunk, heap, heap->free, from, to) {
		tally->large += chunk.size >= DEFAULT_MAP_THRESHOLD ? chunk.size : 0;
		if (hc_bit_test(heap->thread_cached, chunk.id)) {
			tally->cached += chunk.size;
			continue;
		}
		*(chunk.id == top ? &tally->top : &tally->binned) += chunk.size;
		if (region->arena == HC_NO_ARENA)
			continue;
		if (neighbours.end + region->gap != chunk.address) {
			add_trimmable(tally, region->arena, neighbours, false);
			neighbours.start = chunk.address;
		}
		neighbours.end = chunk.address + chunk.size;
	}
	if (neighbours.end)
		add_trimmable(tally, region->arena, neighbours, has_top);
	// free() shrinks an arena only down to the allocation nearest to top.
	while (has_top && to > from && !hc_heap_is_used(heap, to - 1))
		to--;
	if (has_top && to > from)
		tally->arenas[region->arena].pinned_by = hc_heap_get(heap, to - 1).address;
}

static void advise(const struct free_tally *tally)
{
	const struct hc_glibc *glibc = tally->glibc;
	struct hc_account *account = tally->account;
	uint64_t trimmable = 0, most_in_one = 0;

	for (size_t i = 0; i < glibc->arenas.count; i++) {
		trimmable += tally->arenas[i].trimmable;
		most_in_one = HC_MAX(most_in_one, tally->arenas[i].trimmable);
	}
	if (trimmable < WORTH_ADVICE || trimmable < account->resident_heap / 10)
		return;
	HC_PUSH(&account->advice,
		hc_format("malloc_trim(0) would give back about %s of free memory "
			  "that is still resident.",
			  hc_human_size(trimmable).text));
	if (trimmable - most_in_one >= account->resident_heap / 4)
		HC_PUSH(&account->advice, hc_format("That memory is spread over %zu arenas, which "
						    "cannot reuse each other's; "
						    "MALLOC_ARENA_MAX=2 lets threads share it.",
						    glibc->arenas.count));
	if (glibc->map_threshold > DEFAULT_MAP_THRESHOLD &&
	    tally->large >= account->resident_heap / 4)
		HC_PUSH(&account->advice, hc_format("The mmap threshold has risen to %s, so large "
						    "blocks stay in arenas when freed; "
						    "MALLOC_MMAP_THRESHOLD_=131072 holds it down.",
						    hc_human_size(glibc->map_threshold).text));
}

void hc_glibc_account(const void *state, struct hc_account *account, struct hc_arena_memory *arenas)
{
	struct free_tally tally = {.glibc = state, .account = account, .arenas = arenas};

	HC_EACH(region, &tally.glibc->heap->regions)
		if (!hc_cancelled())
			add_region(&tally, region);
	hc_account_add_free(account, "free_in_bins", "in bins", tally.binned);
	hc_account_add_free(account, "free_top", "top", tally.top);
	hc_account_add_free(account, "free_cached", "in threads' caches", tally.cached);
	advise(&tally);
}
