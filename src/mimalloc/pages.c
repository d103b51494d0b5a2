// A page's descriptor and its lists.
//
// The layout changes with most minor releases, so each known one is tried on some pages. Under the
// right one, a page's prepared blocks less those on its own two lists are as many as it counts
// used.
#include "mimalloc/state.h"

#include <heapcore/util/work.h>

enum {
	PAGES_TRIED = 256,
	PAGES_OF_A_SIZE = 4,
	DESCRIPTOR_SIZE = 80,
	START_AT = 48,
	THREAD_FREE_FLAGS = 3,
	HEAP_SIZE = 3200
};

// Secure and debugging builds have keys.
static const struct hc_mi_layout layouts[] = {
	{2, 16, 24, 56, 32, 10, 40, 0, HC_MI_POINTER}, // from 2.1.4
	{2, 16, 24, 72, 32, 10, 40, 56, HC_MI_POINTER},
	{2, 16, 32, 40, 24, 10, 28, 0, HC_MI_SKIP_BLOCKS}, // 2.1.0 to 2.1.2, and CPython's
	{2, 16, 32, 56, 24, 10, 28, 40, HC_MI_SKIP_BLOCKS},
	{2, 16, 32, 40, 24, 10, 28, 0, HC_MI_SKIP_384}, // 2.0.9
	{2, 16, 32, 56, 24, 10, 28, 40, HC_MI_SKIP_384},
	{2, 16, 32, 40, 24, 10, 28, 0, HC_MI_SKIP_128}, // earlier
	{2, 16, 48, 56, 40, 10, 44, 24, HC_MI_SKIP_128},
	{2, 16, 32, 40, 24, 10, 28, 0, HC_MI_AT_SLICE},
	{2, 16, 48, 56, 40, 10, 44, 24, HC_MI_AT_SLICE},
	{3, 8, 24, 32, 16, 18, 40, 0, HC_MI_POINTER}, // 3.0 to 3.3
	{3, 8, 24, 32, 16, 18, 40, 64, HC_MI_POINTER},
	{3, 8, 24, 32, 16, 18, 40, 56, HC_MI_POINTER},
	{3, 8, 24, 32, 16, 18, 40, 0, HC_MI_WORDS_AFTER}, // 3.4
	{3, 8, 24, 32, 16, 18, 40, 56, HC_MI_WORDS_AFTER},
	{3, 16, 24, 64, 40, 56, 32, 0, HC_MI_BYTES_AFTER}, // 3.6
	{3, 16, 24, 64, 40, 56, 32, 104, HC_MI_BYTES_AFTER},
	{3, 16, 24, 64, 40, 56, 32, 128, HC_MI_BYTES_AFTER},
};

static uint16_t load16(const uint8_t *bytes)
{
	return bytes[0] | bytes[1] << 8;
}

static uint64_t first_block(const struct hc_mi_layout *layout, const struct hc_mi_place *place,
			    const uint8_t *record, uint64_t size)
{
	uint64_t slice = place->slices.start;

	switch (layout->start) {
	case HC_MI_POINTER:
		return hc_load(record + START_AT, 8);
	case HC_MI_WORDS_AFTER:
		return place->record + 8 * hc_load(record + START_AT, 4);
	case HC_MI_BYTES_AFTER:
		return place->record + hc_load(record + START_AT, 8);
	case HC_MI_SKIP_128:
		return slice + (size <= 1024 ? 128 : 0);
	case HC_MI_SKIP_384:
		return slice + (size <= 1024 ? 384 : 0);
	case HC_MI_SKIP_BLOCKS:
		return slice + (size <= 64 ? 3 * size : size <= 512 ? size : 0);
	default:
		return slice;
	}
}

bool hc_mi_read_page(const struct hc_mem *mem, const struct hc_mi_layout *layout,
		     const struct hc_mi_place *place, struct hc_run *run)
{
	const uint8_t *record = hc_mem_view(mem, place->record, DESCRIPTOR_SIZE);
	bool has_narrow_size = layout->start >= HC_MI_AT_SLICE;

	if (!record)
		return false;
	run->record = place->record;
	run->size = hc_load(record + layout->size, has_narrow_size ? 4 : 8);
	if (has_narrow_size && run->size >> 31)
		run->size = hc_range_size(place->slices);
	run->count = load16(record + layout->capacity + 2);
	run->first = first_block(layout, place, record, run->size);
	if (!run->count || !run->size || run->size % 8 || run->size >> 47 || run->first % 8 ||
	    load16(record + layout->capacity) > run->count ||
	    !hc_range_has(place->slices, run->first))
		return false;
	return layout->release == 3 || run->size * run->count <= place->slices.end - run->first;
}

// `null` is what the end of a list is encoded as; `keys` is 0 where links are plain.
static uint64_t decode(const struct hc_mem *mem, uint64_t stored, uint64_t keys, uint64_t null)
{
	if (!keys)
		return stored;
	uint64_t key = hc_mem_peek(mem, keys), link = stored - key;
	link = (link >> key % 64 | link << (-key % 64)) ^ hc_mem_peek(mem, keys + 8);
	return link == null ? 0 : link;
}

struct page_walk {
	const struct hc_mem *mem;
	const struct hc_mi_layout *layout;
	const struct hc_run *run;
	struct hc_slabs *slabs; // NULL in a trial, which marks nothing
	const uint8_t *bytes;	// of the blocks, or NULL
	unsigned capacity;
};

// -1 for a list that is broken.
static int walk_list(const struct page_walk *walk, unsigned head_at)
{
	const struct hc_run *run = walk->run;
	uint64_t keys = walk->layout->keys ? run->record + walk->layout->keys : 0;
	struct hc_free_entry entry = {.slot = run->record + head_at, .list = "a page's free list"};
	uint64_t link = hc_mem_peek(walk->mem, entry.slot) & ~(uint64_t)THREAD_FREE_FLAGS;
	unsigned length = 0;

	for (; link; length++) {
		uint64_t offset = link - run->first;
		bool is_inside = offset < walk->capacity * run->size && offset % 8 == 0;
		// 3.0.1 links an aligned block by the address that the program had.
		uint64_t inside = is_inside ? offset % run->size : 0;
		bool is_sound = is_inside && (!inside || walk->layout->release == 3);
		entry.block = is_sound ? link - inside : link;
		if (!walk->slabs && (!is_sound || length == walk->capacity))
			return -1;
		if (walk->slabs && !is_sound) {
			hc_slabs_note_bad_entry(walk->slabs, &entry);
			return -1;
		}
		if (walk->slabs && !hc_slabs_take_entry(walk->slabs, &entry))
			return -1;
		entry.slot = link;
		link = decode(walk->mem,
			      walk->bytes ? hc_load(walk->bytes + offset, 8)
					  : hc_mem_peek(walk->mem, link),
			      keys, run->record);
	}
	return (int)length;
}

static bool walk_page(struct page_walk *walk)
{
	const struct hc_mi_layout *layout = walk->layout;
	const struct hc_run *run = walk->run;
	const uint8_t *record = hc_mem_view(walk->mem, run->record, DESCRIPTOR_SIZE);

	walk->bytes = hc_mem_view(walk->mem, run->first, run->count * run->size);
	walk->capacity = load16(record + layout->capacity);
	int unused = walk_list(walk, layout->free), local = walk_list(walk, layout->local_free);
	int by_others = walk_list(walk, layout->thread_free), used = load16(record + layout->used);
	return unused >= 0 && local >= 0 && by_others >= 0 &&
	       (int)walk->capacity - unused - local == used;
}

// 0 unless most pages fit. One whose blocks fill it as they should counts more, which tells the
// rules for the first block apart even where no list does.
static unsigned score_layout(const struct hc_mem *mem, const struct hc_mi_copy *copy,
			     const struct hc_mi_layout *layout)
{
	unsigned tried = 0, fitting = 0, score = 0;
	HC_AUTO_MAP by_size = {0};

	HC_EACH(place, &copy->places) {
		struct hc_run run;
		bool is_page = hc_mi_read_page(mem, layout, place, &run);
		// The map of release 3 has further entries for each page, and stale ones.
		if (!is_page && copy->release == 3)
			continue;
		if (is_page && ++*hc_map_at(&by_size, run.size) > PAGES_OF_A_SIZE)
			continue;
		bool fits =
			is_page && walk_page(&(struct page_walk){mem, layout, &run, NULL, NULL, 0});
		fitting += fits;
		score +=
			fits + (is_page && run.count == (place->slices.end - run.first) / run.size);
		if (++tried == PAGES_TRIED || hc_cancelled())
			break;
	}
	return 3 * fitting >= 2 * tried || (fitting && fitting + 1 == tried) ? score : 0;
}

const struct hc_mi_layout *hc_mi_choose_layout(const struct hc_mem *mem,
					       const struct hc_mi_copy *copy)
{
	const struct hc_mi_layout *best = NULL;
	unsigned best_score = 0;

	for (const struct hc_mi_layout *layout = layouts; layout < layouts + HC_LENGTH(layouts);
	     layout++) {
		unsigned score =
			layout->release == copy->release ? score_layout(mem, copy, layout) : 0;
		best = score > best_score ? layout : best;
		best_score = HC_MAX(best_score, score);
	}
	return best;
}

void hc_mi_free_blocks(struct hc_slabs *slabs, const struct hc_mi_layout *layout,
		       const struct hc_run *run)
{
	struct page_walk walk = {slabs->mem, layout, run, slabs, NULL, 0};
	hc_id first = hc_heap_find_start(slabs->heap, run->first);
	size_t faults = slabs->faults.count;

	if (!walk_page(&walk) && faults == slabs->faults.count)
		slabs->mismatches++;
	for (unsigned i = walk.capacity; i < run->count; i++)
		hc_slabs_set_free(slabs->heap, first + i);
}

// The list's head is the word before the heap's owner. The keys follow the owner, after the heap's
// cookie and, from 2.0.7 on, the number of an arena.
static void take_delayed(struct hc_slabs *slabs, const struct hc_mi_layout *layout, uint64_t heap,
			 uint64_t owner_at)
{
	const struct hc_mem *mem = slabs->mem;
	uint64_t keys = owner_at + (hc_mem_peek32(mem, owner_at + 8) >> 16 ? 16 : 24);
	struct hc_free_entry entry = {.block = hc_mem_peek(mem, owner_at - 8),
				      .slot = owner_at - 8,
				      .list = "a heap's delayed list"};

	while (entry.block && !hc_cancelled() && hc_slabs_take_entry(slabs, &entry)) {
		entry.slot = entry.block;
		entry.block =
			decode(mem, hc_mem_peek(mem, entry.slot), layout->keys ? keys : 0, heap);
	}
}

void hc_mi_free_delayed_blocks(struct hc_slabs *slabs, const struct hc_mi_copy *copy)
{
	HC_AUTO_MAP seen = {0};

	HC_EACH(place, &copy->places) {
		uint64_t heap =
			hc_mem_peek(slabs->mem, place->record + copy->layout->thread_free + 8);
		struct hc_words words = {.mem = slabs->mem, .rest = {heap + 16, heap + HEAP_SIZE}};
		if (!place->owner || !heap || (*hc_map_at(&seen, heap))++)
			continue;
		while (hc_words_next(&words) && words.value != place->owner)
			;
		if (words.value == place->owner)
			take_delayed(slabs, copy->layout, heap, words.address);
		else
			slabs->mismatches++;
	}
}
