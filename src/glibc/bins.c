// Checks the doubly linked bins against the chunks that the walk found free.
#include "glibc/malloc.h"

#include <heapcore/util/work.h>

enum {
	LARGE_IN_ANY_BUILD = 1024
};

struct bin {
	struct hc_glibc *glibc;
	struct hc_glibc_arena *arena;
	unsigned number;
	uint64_t head;
};

// Direction 0 is the forward link and 1 the backward one; 2 and 3 skip between sizes.
static uint64_t link_at(const struct hc_glibc *glibc, uint64_t chunk, unsigned direction)
{
	return hc_chunk_user(glibc, chunk) + direction * glibc->word;
}

static uint64_t follow(const struct hc_glibc *glibc, uint64_t chunk, unsigned direction)
{
	return hc_mem_peek(glibc->mem, link_at(glibc, chunk, direction));
}

static bool is_lost(const struct hc_glibc *glibc, uint64_t chunk)
{
	return HC_RANGE_FIND(&glibc->heap->lost, hc_chunk_user(glibc, chunk));
}

static bool is_member(const struct bin *bin, uint64_t chunk)
{
	return chunk == bin->head ||
	       hc_heap_find_start(bin->glibc->heap, hc_chunk_user(bin->glibc, chunk)) != HC_NO_ID;
}

static void blame_link(const struct bin *bin, uint64_t chunk, unsigned direction)
{
	const struct hc_glibc *glibc = bin->glibc;
	uint64_t field = link_at(glibc, chunk, direction), user = hc_chunk_user(glibc, chunk);
	struct hc_range bytes = {field, field + glibc->word};

	if (chunk == bin->head)
		hc_fault_add(&bin->arena->faults, HC_DAMAGE_WILD_WRITE, bytes, 0,
			     "a bin of the arena at 0x%" PRIx64 " links to 0x%" PRIx64
			     ", which is no chunk of it",
			     bin->arena->address, follow(glibc, chunk, direction));
	else
		hc_fault_add(&bin->arena->faults, HC_DAMAGE_WRITE_AFTER_FREE, bytes, user,
			     "the free chunk at 0x%" PRIx64
			     " was written to: its link in %s bin reads 0x%" PRIx64,
			     user,
			     bin->number == 1		     ? "the unsorted"
			     : bin->number < FIRST_LARGE_BIN ? "a small"
							     : "a large",
			     follow(glibc, chunk, direction));
}

// Large chunks have two more links, both null unless the chunk is the first of its size in a bin.
static void check_size_links(const struct bin *bin, uint64_t chunk)
{
	const struct hc_glibc *glibc = bin->glibc;
	bool are_null = !follow(glibc, chunk, 2) && !follow(glibc, chunk, 3);

	if (are_null ||
	    (bin->number < FIRST_LARGE_BIN &&
	     (bin->number > 1 || hc_chunk_size_word(glibc, chunk) < LARGE_IN_ANY_BUILD)))
		return;
	for (unsigned direction = 2; direction < 4; direction++) {
		uint64_t other = follow(glibc, chunk, direction);
		if (bin->number == 1 ? other != 0
				     : !is_member(bin, other) && !is_lost(glibc, other))
			blame_link(bin, chunk, direction);
	}
}

static void accept_member(const struct bin *bin, uint64_t chunk, hc_id id)
{
	struct hc_glibc *glibc = bin->glibc;
	uint64_t user = hc_chunk_user(glibc, chunk),
		 size = hc_chunk_size(hc_chunk_size_word(glibc, chunk));

	if (hc_bit_clear_shared(glibc->heap->used, id)) {
		hc_bit_set_shared(glibc->heap->free, id);
		uint64_t field = chunk + size + glibc->word;
		if (!is_lost(glibc, chunk + size))
			hc_fault_add(&bin->arena->faults, HC_DAMAGE_WRITE_AFTER_FREE,
				     (struct hc_range){field, field + 1}, user,
				     "the chunk at 0x%" PRIx64
				     " is in a bin, but the next header calls it used",
				     user);
	}
	check_size_links(bin, chunk);
}

// True where the walk came back to the head.
static bool walk_bin(const struct bin *bin, unsigned direction)
{
	struct hc_glibc *glibc = bin->glibc;

	for (uint64_t from = bin->head; !hc_cancelled();) {
		uint64_t chunk = follow(glibc, from, direction);
		if (is_lost(glibc, chunk))
			return false;
		if (!is_member(bin, chunk)) {
			blame_link(bin, from, direction);
			return false;
		}
		uint64_t back = follow(glibc, chunk, !direction);
		if (back != from) {
			// If the chunk has a sound neighbour on that side, it was `from` that
			// strayed.
			bool strayed = is_member(bin, back) && back != chunk &&
				       follow(glibc, back, direction) == chunk;
			if (strayed ||
			    hc_heap_is_used(glibc->heap,
					    hc_heap_find(glibc->heap, hc_chunk_user(glibc, chunk))))
				blame_link(bin, from, direction);
			else
				blame_link(bin, chunk, !direction);
			return false;
		}
		if (chunk == bin->head)
			return true;
		hc_id id = hc_heap_find_start(glibc->heap, hc_chunk_user(glibc, chunk));
		if (!hc_bit_set_shared(glibc->listed, id))
			return false;
		accept_member(bin, chunk, id);
		from = chunk;
	}
	return false;
}

static void check_arena(void *context, size_t index, unsigned worker)
{
	struct hc_glibc *glibc = context;
	struct bin bin = {.glibc = glibc, .arena = &glibc->arenas.items[index]};

	(void)worker;
	for (bin.number = 1; bin.number < BIN_COUNT && bin.arena->address && bin.arena->system_mem;
	     bin.number++) {
		bin.head =
			hc_bin_head(hc_arena_top_field(glibc, bin.arena), bin.number, glibc->word);
		if (!walk_bin(&bin, 0))
			walk_bin(&bin, 1);
	}
}

// After any other fault, chunks that fell off a list are no news.
static void find_unlisted(struct hc_glibc *glibc)
{
	const struct hc_heap *heap = glibc->heap;
	HC_FREE uint64_t *unlisted = hc_bitmap_copy(heap->free, heap->count);

	hc_bitmap_subtract(unlisted, glibc->listed, heap->count);
	HC_EACH_ALLOCATION(chunk, heap, unlisted, 0, heap->count) {
		struct hc_glibc_arena *arena = &glibc->arenas.items[chunk.region->arena];
		uint64_t field = chunk.address + chunk.size;
		if (hc_chunk_user(glibc, arena->walked_top) != chunk.address &&
		    !arena->faults.count)
			hc_fault_add(&arena->faults, HC_DAMAGE_OFF_BY_ONE,
				     (struct hc_range){field, field + 1}, chunk.address,
				     "the header after the allocation at 0x%" PRIx64
				     " calls it free, but no bin holds it",
				     chunk.address);
	}
}

void hc_glibc_check_bins(struct hc_glibc *glibc)
{
	hc_progress_begin("checking the free lists", 0);
	glibc->listed = hc_bitmap_create(glibc->heap->count);
	hc_parallel(glibc->arenas.count, check_arena, glibc);
	find_unlisted(glibc);
}
