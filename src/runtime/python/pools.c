#include "runtime/python/pools.h"

#include <heapcore/util/work.h>

enum {
	POOLS_A_TASK = 256
};

// Counts the blocks on the list, and sets their bits from `first_id` on unless `bits` is NULL.
// UINT32_MAX where the list leaves the pool or goes round in a circle.
static uint32_t walk_free_list(const struct hc_python_pool *pool, const uint8_t *bytes,
			       uint64_t *bits, hc_id first_id)
{
	uint32_t count = 0;

	for (uint64_t block = pool->free_list; block; count++) {
		uint64_t offset = block - pool->blocks.start;
		if (offset >= (uint64_t)pool->carved * pool->block_size ||
		    (uint32_t)offset % pool->block_size || count == pool->carved)
			return UINT32_MAX;
		if (bits)
			hc_bit_set_shared(bits, first_id + (uint32_t)offset / pool->block_size);
		block = hc_load(bytes + offset, 8);
	}
	return count;
}

// A thread that is taking or returning a block puts the count off by one.
static bool is_sound(const struct hc_python *python, const struct hc_python_pool *pool)
{
	const uint8_t *bytes =
		hc_mem_view(python->mem, pool->blocks.start, hc_range_size(pool->blocks));
	int64_t listed = bytes ? walk_free_list(pool, bytes, NULL, 0) : UINT32_MAX;

	return llabs(listed + pool->used - pool->carved) <= 1;
}

static void check_pools(void *context, size_t task, unsigned worker)
{
	struct hc_python *python = context;
	size_t end = HC_MIN((task + 1) * POOLS_A_TASK, python->pools.count);

	(void)worker;
	for (size_t i = task * POOLS_A_TASK; i < end; i++)
		python->pools.items[i].is_sound = is_sound(python, &python->pools.items[i]);
}

static size_t count_tasks(const struct hc_python *python)
{
	return (python->pools.count + POOLS_A_TASK - 1) / POOLS_A_TASK;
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
		HC_PUSH(&python->own->arenas,
			{.address = claimed.items[0].start, .size = hc_ranges_size(&claimed)});
}

void hc_python_add_pools(struct hc_python *python)
{
	HC_FREE_VEC hc_ranges unsound = {0};
	size_t kept = 0;

	hc_parallel(count_tasks(python), check_pools, python);
	HC_EACH(pool, &python->pools) {
		if (!pool->is_sound) {
			HC_PUSH(&unsound, pool->blocks);
			continue;
		}
		python->pools.items[kept++] = *pool;
		HC_PUSH(&python->own->regions, {.range = pool->blocks, .stride = pool->block_size});
	}
	python->pools.count = kept;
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
		python->own->regions.count = python->pools.count = 0;
}

static void mark_pools(void *context, size_t task, unsigned worker)
{
	struct hc_python *python = context;
	size_t end = HC_MIN((task + 1) * POOLS_A_TASK, python->pools.count);

	(void)worker;
	for (size_t i = task * POOLS_A_TASK; i < end; i++) {
		const struct hc_python_pool *pool = &python->pools.items[i];
		const struct hc_region *region = &python->own->regions.items[i];
		walk_free_list(pool, region->bytes, python->own->free, region->first_id);
		for (uint32_t block = pool->carved; block < region->count; block++)
			hc_bit_set_shared(python->own->free, region->first_id + block);
	}
}

void hc_python_mark_free_blocks(struct hc_python *python)
{
	hc_parallel(count_tasks(python), mark_pools, python);
	hc_bitmap_subtract(python->own->used, python->own->free, python->own->count);
}
