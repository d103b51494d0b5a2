// Finds tcmalloc's variables in a module: the central lists by their class numbers, which rise at a
// fixed stride; the table of sizes by its first entries; the map through a span of those lists; and
// threads' caches by the sizes that they repeat.
#include "tcmalloc/state.h"

#include <heapcore/util/work.h>

enum {
	FEWEST_CLASSES = 24,
	LARGEST_CLASS = 256 << 10,
	ADDRESS_BITS = 48,
	// In a central list: its class, and the heads of two rings, which look like spans.
	CLASS_AT = 8,
	FULL_SPANS_AT = 16,
	OTHER_SPANS_AT = 64,
	// In a cache: lists of 32 bytes by class, and somewhere behind them the links to other
	// caches.
	CACHE_LIST_SIZE = 32,
	CACHE_SIZE_AT = 24,
	CACHE_END = HC_TC_MOST_CLASSES * CACHE_LIST_SIZE + 96
};

static bool is_ring(const struct hc_mem *mem, uint64_t head)
{
	return hc_mem_peek(mem, hc_mem_peek(mem, head + 16) + 24) == head;
}

static bool are_central_lists(const struct hc_mem *mem, uint64_t lists)
{
	unsigned rings = 0;

	for (unsigned class = 1; class < FEWEST_CLASSES; class ++) {
		uint64_t list = lists + class * HC_TC_CENTRAL_SIZE;
		if (hc_mem_peek(mem, list + CLASS_AT) != class)
			return false;
		rings += is_ring(mem, list + FULL_SPANS_AT) && is_ring(mem, list + OTHER_SPANS_AT);
	}
	return rings > FEWEST_CLASSES / 2; // a thread may be changing one
}

static bool read_sizes(const struct hc_mem *mem, uint64_t table, struct hc_tc_copy *copy)
{
	if (hc_mem_peek32(mem, table) || hc_mem_peek32(mem, table + 4) != 8)
		return false;
	for (unsigned class = 1; class < HC_TC_MOST_CLASSES; class ++) {
		copy->sizes[class] = hc_mem_peek32(mem, table + 4ULL * class);
		if (copy->sizes[class] <= copy->sizes[class - 1] || copy->sizes[class] % 8)
			break;
		copy->class_count = class + 1;
		if (copy->sizes[class] == LARGEST_CLASS)
			return class >= FEWEST_CLASSES;
	}
	return false;
}

static bool find_lists_and_sizes(const struct hc_mem *mem, struct hc_tc_copy *copy)
{
	struct hc_words words = {.mem = mem, .rest = copy->module->data};
	uint64_t before_first = HC_TC_CENTRAL_SIZE + CLASS_AT;

	while (!copy->central_lists && hc_words_next(&words))
		if (words.value == 1 && are_central_lists(mem, words.address - before_first))
			copy->central_lists = words.address - before_first;
	words = (struct hc_words){.mem = mem, .rest = copy->module->data};
	while (copy->central_lists && hc_words_next(&words))
		if ((words.value == 8ULL << 32 && read_sizes(mem, words.address, copy)) ||
		    (words.value == (16ULL << 32 | 8) && read_sizes(mem, words.address - 4, copy)))
			return true;
	return false;
}

// The size of a page is a build option, and decides how the map divides a page's number.
static bool find_map_by(const struct hc_slabs *slabs, uint64_t span, struct hc_tc_copy *copy)
{
	const struct hc_mem *mem = slabs->mem;
	uint64_t page = hc_mem_peek(mem, span), blocks = hc_mem_peek(mem, span + HC_TC_SPAN_LIST);

	for (unsigned shift = 12; shift <= 18; shift++) {
		unsigned leaf_bits = (ADDRESS_BITS - shift + 1) / 2,
			 root_bits = ADDRESS_BITS - shift - leaf_bits;
		struct hc_words words = {.mem = mem, .rest = copy->module->data};
		if (blocks ? (blocks >> shift) - page >= hc_mem_peek(mem, span + 8)
			   : !hc_slabs_is_anonymous(slabs, page << shift))
			continue;
		while (hc_words_next(&words)) {
			if (!words.value ||
			    hc_mem_peek(mem, words.value + page % (1U << leaf_bits) * 8) != span)
				continue;
			uint64_t root = words.address - (page >> leaf_bits) * 8;
			copy->page_shift = shift;
			copy->leaf_bits = leaf_bits;
			copy->root = (struct hc_range){root, root + (8U << root_bits)};
			if (hc_range_has(copy->module->data, root) &&
			    copy->root.end <= copy->module->data.end)
				return true;
		}
	}
	return false;
}

// A span with free blocks tells the size of a page, so those come first.
static bool find_map(const struct hc_slabs *slabs, struct hc_tc_copy *copy)
{
	enum {
		SPANS_TRIED = 4
	};
	static const unsigned rings[] = {OTHER_SPANS_AT, FULL_SPANS_AT};
	unsigned tried = 0;

	for (size_t i = 0; i < HC_LENGTH(rings); i++) {
		for (unsigned class = 1; class < copy->class_count && tried < SPANS_TRIED;
		     class ++) {
			uint64_t head = copy->central_lists + class * HC_TC_CENTRAL_SIZE + rings[i];
			uint64_t span = hc_mem_peek(slabs->mem, head + 16);
			tried += span != head;
			if (span != head && find_map_by(slabs, span, copy))
				return true;
		}
	}
	return false;
}

static void add_cache(const struct hc_mem *mem, struct hc_tc_copy *copy, struct hc_map *seen,
		      uint64_t cache)
{
	if (!cache || cache % 8)
		return;
	for (unsigned class = 1; class < copy->class_count; class ++)
		if (hc_mem_peek32(mem, cache + class * CACHE_LIST_SIZE + CACHE_SIZE_AT) !=
		    copy->sizes[class])
			return;
	if (!(*hc_map_at(seen, cache))++)
		HC_PUSH(&copy->caches, cache);
}

// This also finds caches that are kept for reuse, but their lists are empty.
static void find_caches(const struct hc_mem *mem, struct hc_tc_copy *copy)
{
	struct hc_words words = {.mem = mem, .rest = copy->module->data};
	HC_AUTO_MAP seen = {0};

	while (hc_words_next(&words))
		add_cache(mem, copy, &seen, words.value);
	for (size_t i = 0; i < copy->caches.count; i++) {
		uint64_t cache = copy->caches.items[i];
		words = (struct hc_words){
			.mem = mem,
			.rest = {cache + copy->class_count * CACHE_LIST_SIZE, cache + CACHE_END}};
		while (hc_words_next(&words))
			add_cache(mem, copy, &seen, words.value);
	}
}

bool hc_tc_find_variables(const struct hc_slabs *slabs, struct hc_tc_copy *copy)
{
	if (!find_lists_and_sizes(slabs->mem, copy) || !find_map(slabs, copy))
		return false;
	find_caches(slabs->mem, copy);
	return true;
}
