// pymalloc. An arena is one mapping of 64 pools, and each pool starts with
//
//     used blocks | free list | two links | arena's number, size class | first untouched, last
//     offset
#include "runtime/python/pools.h"

#include <heapcore/util/work.h>

enum {
	POOL_HEADER = 48,
	SIZE_CLASSES = 32,
	POOLS_AN_ARENA = 64,
	ARENA_ROW = 48 // in pymalloc's table; a row starts with the mapping's address
};

static void try_pool(struct hc_python *python, uint64_t address, const uint8_t *header,
		     uint32_t pool_size)
{
	uint64_t size_class = hc_load(header + 36, 4), size = 16 * (size_class + 1);
	uint64_t untouched = hc_load(header + 40, 4) - POOL_HEADER;

	if (size_class >= SIZE_CLASSES || hc_load(header + 44, 4) != pool_size - size ||
	    untouched > pool_size - POOL_HEADER || untouched % size)
		return;
	uint64_t first = address + POOL_HEADER;
	HC_PUSH(&python->pools, {.blocks = {first, first + (pool_size - POOL_HEADER) / size * size},
				 .free_list = hc_load(header + 8, 8),
				 .block_size = size,
				 .carved = untouched / size,
				 .used = hc_load(header, 4),
				 .arena_number = hc_load(header + 32, 4)});
}

static void scan(struct hc_python *python, const hc_ranges *unclaimed, uint32_t pool_size)
{
	HC_EACH(range, unclaimed)
		HC_EACH_SPAN(span, python->mem, *range)
			for (uint64_t at = hc_align_up(span.range.start, pool_size);
			     at >= span.range.start && at < span.range.end && !hc_cancelled();
			     at += pool_size)
				if (hc_mem_view(python->mem, at, pool_size))
					try_pool(python, at, span.bytes + (at - span.range.start),
						 pool_size);
}

// Where the table says that the arena of this first pool starts, or 0.
static uint64_t arena_start(const struct hc_python *python, uint64_t table,
			    const struct hc_python_pool *first, uint32_t pool_size)
{
	uint64_t row = table + (uint64_t)ARENA_ROW * first->arena_number;
	uint64_t start = hc_mem_peek(python->mem, row);
	uint64_t pools = hc_mem_peek32(python->mem, row + 20);

	return hc_align_up(start, pool_size) == first->blocks.start - POOL_HEADER &&
			       pools == POOLS_AN_ARENA - (start % pool_size != 0U)
		       ? start
		       : 0;
}

// One of the interpreter's variables points at it.
static uint64_t find_table(const struct hc_python *python, uint32_t pool_size)
{
	struct hc_words words = {python->mem, .rest = python->module->data};

	while (hc_words_next(&words))
		if (words.value >= HC_PAGE && words.value % 16 == 0 &&
		    !hc_range_has(python->module->range, words.value) &&
		    arena_start(python, words.value, python->pools.items, pool_size))
			return words.value;
	return 0;
}

// Pools are taken from an arena in order. A mapping that is not aligned has room for one less, so
// without the table an arena's very start and end stay unclaimed.
static void add_arenas(struct hc_python *python, uint32_t pool_size)
{
	const struct hc_python_pool *end = python->pools.items + python->pools.count;
	uint64_t table = find_table(python, pool_size), size = (uint64_t)POOLS_AN_ARENA * pool_size;

	for (const struct hc_python_pool *first = python->pools.items, *next; first < end;
	     first = next) {
		for (next = first + 1; next < end && next->arena_number == first->arena_number &&
				       next->blocks.start - first->blocks.start < size;)
			next++;
		uint64_t start = table ? arena_start(python, table, first, pool_size) : 0;
		struct hc_range arena = {start, start + size};
		if (!start)
			arena = (struct hc_range){first->blocks.start - POOL_HEADER,
						  hc_align_up(next[-1].blocks.end, pool_size)};
		HC_PUSH(&python->arenas, arena);
	}
}

void hc_python_find_pools(struct hc_python *python, const hc_ranges *unclaimed)
{
	// From 3.10 pools are larger, unless the build opts out.
	for (uint32_t size = python->minor >= 10 ? 16384 : 4096; size >= 4096; size /= 4) {
		scan(python, unclaimed, size);
		if (python->pools.count) {
			add_arenas(python, size);
			return;
		}
	}
}
