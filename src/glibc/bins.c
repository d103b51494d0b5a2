// Checks the doubly linked bins against the chunks that the walk found free.
#include "glibc/bin_sums.h"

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

static bool is_in_use(const struct bin *bin, uint64_t chunk)
{
	const struct hc_glibc *glibc = bin->glibc;
	uint64_t next = chunk + hc_chunk_size(hc_chunk_size_word(glibc, chunk));

	return chunk != bin->head && hc_chunk_size_word(glibc, next) & PREV_INUSE;
}

static void blame_link(const struct bin *bin, uint64_t chunk, unsigned direction)
{
	const struct hc_glibc *glibc = bin->glibc;
	uint64_t field = link_at(glibc, chunk, direction), user = hc_chunk_user(glibc, chunk);
	struct hc_range bytes = {field, field + glibc->word};

	if (chunk == bin->head)
		hc_fault_add(
			&bin->arena->faults, HC_DAMAGE_WRITE_AFTER_FREE, bytes, 0,
			"a bin of the arena at 0x%" PRIx64 " links to 0x%" PRIx64
			", which is no free chunk: most likely malloc copied a link that had been "
			"overwritten",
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

static uint64_t size_of(const struct hc_glibc *glibc, uint64_t chunk)
{
	return hc_chunk_size(hc_chunk_size_word(glibc, chunk));
}

// Large chunks have two more links, both null unless the chunk is the first of its size in a bin.
static void check_size_links(const struct bin *bin, uint64_t chunk)
{
	const struct hc_glibc *glibc = bin->glibc;
	uint64_t before = follow(glibc, chunk, 1);
	bool is_large = bin->number >= FIRST_LARGE_BIN;

	if (!is_large && (bin->number > 1 || size_of(glibc, chunk) < LARGE_IN_ANY_BUILD))
		return;
	bool is_first = is_large &&
			(before == bin->head || size_of(glibc, before) != size_of(glibc, chunk));
	for (unsigned direction = 2; direction < 4 && !is_lost(glibc, before); direction++) {
		uint64_t other = follow(glibc, chunk, direction);
		if (other ? !is_large || !(is_member(bin, other) || is_lost(glibc, other))
			  : is_first)
			blame_link(bin, chunk, direction);
	}
}

// A bin leads to a chunk that the next header does not vouch for.
static void accept_doubted(const struct bin *bin, uint64_t chunk, hc_id id)
{
	struct hc_glibc *glibc = bin->glibc;
	struct hc_allocation member = hc_heap_get(glibc->heap, id);
	uint64_t next = chunk + member.size + glibc->word, field = next + glibc->word;

	hc_bit_set_shared(glibc->heap->free, id);
	if (is_lost(glibc, next) || is_lost(glibc, chunk))
		return;
	if (!(hc_chunk_size_word(glibc, next) & PREV_INUSE))
		hc_fault_add(&bin->arena->faults, HC_DAMAGE_WRITE_AFTER_FREE,
			     (struct hc_range){next, field}, member.address,
			     "the free chunk at 0x%" PRIx64 " was written to: its last word should "
			     "repeat its size, but reads 0x%" PRIx64,
			     member.address, hc_mem_peek(glibc->mem, next));
	else if (hc_mem_peek(glibc->mem, next) != next - chunk)
		hc_fault_add_size(glibc, &bin->arena->faults, &member, member.address, "a bin");
	else
		hc_fault_add(&bin->arena->faults, HC_DAMAGE_WRITE_AFTER_FREE,
			     (struct hc_range){field, field + 1}, member.address,
			     "the chunk at 0x%" PRIx64
			     " is in a bin, but the next header calls it used",
			     member.address);
}

static void accept_member(const struct bin *bin, uint64_t chunk, hc_id id)
{
	if (hc_bit_clear_shared(bin->glibc->heap->used, id))
		accept_doubted(bin, chunk, id);
	check_size_links(bin, chunk);
}

// A link leads to no chunk that the walk saw: it is wrong, or a size has swallowed that chunk.
static void blame_stranger(const struct bin *bin, uint64_t from, unsigned direction)
{
	const struct hc_glibc *glibc = bin->glibc;
	uint64_t chunk = follow(glibc, from, direction), user = hc_chunk_user(glibc, chunk);
	hc_id id = hc_heap_find(glibc->heap, user);

	if (id != HC_NO_ID && hc_chunk_is_in_bin(glibc, chunk)) {
		struct hc_allocation around = hc_heap_get(glibc->heap, id);
		hc_fault_add_size(glibc, &bin->arena->faults, &around, user, "a bin");
	} else {
		blame_link(bin, from, direction);
	}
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
			blame_stranger(bin, from, direction);
			return false;
		}
		uint64_t back = follow(glibc, chunk, !direction);
		if (back != from) {
			// If the chunk has a sound neighbour on that side, it was `from` that
			// strayed.
			bool strayed = is_member(bin, back) && back != chunk &&
				       follow(glibc, back, direction) == chunk;
			if (strayed || is_in_use(bin, chunk))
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

// malloc passes over a bin whose bit is clear. A set bit may be stale.
static void check_binmap(const struct bin *bin)
{
	const struct hc_glibc *glibc = bin->glibc;
	uint64_t beyond =
		hc_bin_head(hc_arena_top_field(glibc, bin->arena), BIN_COUNT + 1, glibc->word);
	uint64_t field = link_at(glibc, beyond, 0) + bin->number / 32 * sizeof(uint32_t);

	if (bin->number > 1 && follow(glibc, bin->head, 0) != bin->head &&
	    !(hc_mem_peek32(glibc->mem, field) >> bin->number % 32 & 1))
		hc_fault_add(&bin->arena->faults, HC_DAMAGE_WILD_WRITE,
			     (struct hc_range){field, field + sizeof(uint32_t)}, 0,
			     "bin %u of the arena at 0x%" PRIx64
			     " holds chunks, but the arena's map of bins calls it empty",
			     bin->number, bin->arena->address);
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
		if (walk_bin(&bin, 0))
			check_binmap(&bin);
		else
			walk_bin(&bin, 1);
	}
}

// After any other fault, or an abort in mid-update, chunks that fell off a list are no news.
static void find_unlisted(struct hc_glibc *glibc)
{
	const struct hc_heap *heap = glibc->heap;
	HC_FREE uint64_t *unlisted = hc_bitmap_copy(heap->free, heap->count);

	hc_bitmap_subtract(unlisted, glibc->listed, heap->count);
	HC_EACH_ALLOCATION(chunk, heap, unlisted, 0, heap->count) {
		struct hc_glibc_arena *arena = &glibc->arenas.items[chunk.region->arena];
		uint64_t field = chunk.address + chunk.size;
		if (hc_chunk_user(glibc, arena->walked_top) != chunk.address &&
		    !arena->faults.count && !glibc->abort.meaning)
			hc_fault_add(&arena->faults, HC_DAMAGE_OFF_BY_ONE,
				     (struct hc_range){field, field + 1}, chunk.address,
				     "the header after the allocation at 0x%" PRIx64
				     " calls it free, but no bin holds it",
				     chunk.address);
	}
}

void hc_glibc_check_bins(struct hc_glibc *glibc)
{
	if (hc_long_bins_close(glibc))
		return;
	hc_progress_begin("checking the free lists", 0);
	glibc->listed = hc_bitmap_create(glibc->heap->count);
	hc_parallel(glibc->arenas.count, check_arena, glibc);
	find_unlisted(glibc);
	free(HC_TAKE(glibc->listed));
}
