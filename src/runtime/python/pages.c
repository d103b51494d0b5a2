#include "runtime/python/pages.h"

#include <heapcore/util/work.h>

enum {
	PAGES_A_TASK = 256
};

// Counts the blocks on one list, and sets their bits from `first_id` on unless `bits` is NULL.
// UINT32_MAX where the list leaves the page or goes round in a circle.
static uint32_t walk_list(const struct hc_python_page *page, const uint8_t *bytes, uint64_t block,
			  uint64_t *bits, hc_id first_id)
{
	uint32_t count = 0;

	for (; block; count++) {
		uint64_t offset = block - page->blocks.start;
		if (offset >= (uint64_t)page->carved * page->block_size ||
		    (uint32_t)offset % page->block_size || count == page->carved)
			return UINT32_MAX;
		if (bits)
			hc_bit_set_shared(bits, first_id + (uint32_t)offset / page->block_size);
		block = hc_load(bytes + offset, 8);
	}
	return count;
}

static const uint8_t *bytes_of(const struct hc_python *python, const struct hc_python_page *page)
{
	return hc_mem_view(python->mem, page->blocks.start, hc_range_size(page->blocks));
}

// A thread that is taking or returning a block puts the count off by one. mimalloc counts as used
// what other threads have freed, on the last list.
static bool is_sound(const struct hc_python *python, const struct hc_python_page *page)
{
	const uint8_t *bytes = bytes_of(python, page);
	int64_t surplus = (int64_t)page->carved - page->used;

	for (size_t i = 0; i < HC_LENGTH(page->lists) && bytes; i++) {
		uint32_t count = walk_list(page, bytes, page->lists[i], NULL, 0);
		if (count == UINT32_MAX)
			return false;
		surplus -= i + 1 < HC_LENGTH(page->lists) ? count : 0;
	}
	return bytes && surplus >= -1 && surplus <= 1;
}

static void check_pages(void *context, size_t task, unsigned worker)
{
	struct hc_python *python = context;
	size_t end = HC_MIN((task + 1) * PAGES_A_TASK, python->pages.count);

	(void)worker;
	for (size_t i = task * PAGES_A_TASK; i < end; i++)
		python->pages.items[i].is_sound = is_sound(python, &python->pages.items[i]);
}

static size_t count_tasks(const struct hc_python *python)
{
	return (python->pages.count + PAGES_A_TASK - 1) / PAGES_A_TASK;
}

static void claim_arenas(struct hc_python *python, const hc_ranges *unsound)
{
	HC_FREE_VEC hc_ranges claimed = {0};

	HC_EACH(arena, &python->arenas)
		hc_ranges_subtract(*arena, unsound, &claimed);
	hc_ranges_normalize(&claimed);
	HC_EACH(range, &claimed)
		HC_PUSH(&python->own->claims, {*range, HC_CLAIM_ARENA, 0});
	if (claimed.count)
		HC_PUSH(&python->own->arenas, {.address = claimed.items[0].start,
					       .size = hc_ranges_size(&claimed),
					       .top = HC_NO_ID});
}

void hc_python_add_pages(struct hc_python *python)
{
	HC_FREE_VEC hc_ranges unsound = {0};
	size_t kept = 0;

	HC_SORT(&python->pages, hc_compare_u64);
	HC_SORT(&python->arenas, hc_compare_u64);
	hc_parallel(count_tasks(python), check_pages, python);
	HC_EACH(page, &python->pages) {
		if (!page->is_sound ||
		    (kept && page->blocks.start < python->pages.items[kept - 1].blocks.end)) {
			HC_PUSH(&unsound, page->blocks);
			continue;
		}
		python->pages.items[kept++] = *page;
		HC_PUSH(&python->own->regions, {.range = page->blocks, .stride = page->block_size});
	}
	python->pages.count = kept;
	if (unsound.count)
		hc_caveats_note(
			python->caveats,
			"the free blocks of %zu of CPython's pools do not add up, as after a "
			"write to a freed object; the objects there are not counted, and all "
			"that they point at is anchored",
			unsound.count);
	hc_ranges_normalize(&unsound);
	claim_arenas(python, &unsound);
	if (!python->own->arenas.count)
		python->own->regions.count = python->pages.count = 0;
}

static void mark_pages(void *context, size_t task, unsigned worker)
{
	struct hc_python *python = context;
	size_t end = HC_MIN((task + 1) * PAGES_A_TASK, python->pages.count);

	(void)worker;
	for (size_t i = task * PAGES_A_TASK; i < end; i++) {
		const struct hc_python_page *page = &python->pages.items[i];
		const struct hc_region *region = &python->own->regions.items[i];
		for (size_t list = 0; list < HC_LENGTH(page->lists); list++)
			walk_list(page, region->bytes, page->lists[list], python->own->free,
				  region->first_id);
		for (uint32_t block = page->carved; block < region->count; block++)
			hc_bit_set_shared(python->own->free, region->first_id + block);
	}
}

void hc_python_mark_free_blocks(struct hc_python *python)
{
	hc_parallel(count_tasks(python), mark_pages, python);
	hc_bitmap_subtract(python->own->used, python->own->free, python->own->count);
}
