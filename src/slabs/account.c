// Where the free memory is, and which size classes keep it from going back.
#include <heapcore/slabs/slabs.h>

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	WORTH_ADVICE = 4 << 20,
	SPARSE = 4 // a slab is sparse where at most one block in so many is used
};

static size_t count_bits(const uint64_t *bitmap, size_t from, size_t count)
{
	size_t set = 0;

	for (size_t part; count; count -= part, from += part) {
		part = HC_MIN(count, 64 - from % 64);
		set += __builtin_popcountll(bitmap[from / 64] >> from % 64 &
					    UINT64_MAX >> (64 - part));
	}
	return set;
}

static void add_active(const struct hc_slabs *slabs, const struct hc_run *run,
		       struct hc_account *account, struct hc_map *rows,
		       struct hc_slab_totals *totals)
{
	const struct hc_heap *heap = slabs->heap;
	hc_id first = hc_heap_find_start(heap, run->first);
	uint64_t used = count_bits(heap->used, first, run->count);
	uint64_t unused = count_bits(heap->free, first, run->count);
	uint64_t cached = count_bits(heap->thread_cached, first, run->count);

	totals->cached += cached * run->size;
	totals->in_slabs += (unused - cached) * run->size;
	if (run->count == 1)
		return;
	uint64_t *row = hc_map_at(rows, run->size);
	if (!*row) {
		HC_PUSH(&account->classes, {.allocator = slabs->name, .size = run->size});
		*row = account->classes.count;
	}
	struct hc_size_class *class = &account->classes.items[*row - 1];
	class->slabs++;
	class->used += used * run->size;
	class->free += unused * run->size;
	if (used && used * SPARSE <= run->count) {
		class->pinning += used;
		class->pinned += account->resident(account->context, run->pages);
	}
}

static void advise_on_classes(const struct hc_slabs *slabs, struct hc_account *account, size_t from)
{
	const struct hc_size_class *worst = NULL;
	uint64_t pinned = 0;

	for (size_t i = from; i < account->classes.count; i++) {
		const struct hc_size_class *class = &account->classes.items[i];
		pinned += class->pinned;
		worst = !worst || class->pinned > worst->pinned ? class : worst;
	}
	account->has_named_pins =
		worst && pinned >= WORTH_ADVICE && pinned >= account->resident_heap / 10;
	if (account->has_named_pins)
		HC_PUSH(&account->advice,
			hc_format(
				"A few blocks pin %s of %s's slabs, which no purge gives back; %s "
				"of that is held by %s blocks of %s bytes. See: summarize used "
				"/size 0n%llu",
				hc_human_size(pinned).text, slabs->name,
				hc_human_size(worst->pinned).text, hc_grouped(worst->pinning).text,
				hc_grouped(worst->size).text, (unsigned long long)worst->size));
}

struct hc_slab_totals hc_slabs_account(const struct hc_slabs *slabs, struct hc_account *account,
				       struct hc_arena_memory *arenas)
{
	struct hc_slab_totals totals = {0};
	size_t first_class = account->classes.count;
	HC_AUTO_MAP rows = {0};

	HC_EACH(run, &slabs->runs) {
		if (hc_cancelled())
			break;
		totals.bytes[run->state] += hc_range_size(run->pages);
		if (run->state == HC_RUN_ACTIVE) {
			add_active(slabs, run, account, &rows, &totals);
		} else if (run->state == HC_RUN_DIRTY || run->state == HC_RUN_MUZZY) {
			uint64_t resident = account->resident(account->context, run->pages);
			totals.resident[run->state] += resident;
			totals.trimmable += resident;
			arenas[run->arena].trimmable += resident;
		}
	}
	totals.is_worth_trimming =
		totals.trimmable >= WORTH_ADVICE && totals.trimmable >= account->resident_heap / 10;
	advise_on_classes(slabs, account, first_class);
	hc_account_add_free(account, "free_in_slabs", "in slabs", totals.in_slabs);
	return totals;
}
