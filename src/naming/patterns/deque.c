// std::deque:  map | its slots | begin | end, and each of those two iterators is
//     element | its block | the block's end | the block's slot in the map
#include "naming/shape.h"

enum {
	ELEMENT,
	BLOCK,
	BLOCK_END,
	SLOT
};
enum {
	MAP,
	SLOTS,
	BEGIN,
	END = BEGIN + 4,
	WORDS = END + 4
};

static uint64_t block_size(const uint64_t *iterator)
{
	return iterator[BLOCK_END] - iterator[BLOCK];
}

static bool is_iterator(const struct hc_heap *heap, const uint64_t *words, const uint64_t *iterator,
			const struct hc_allocation *map)
{
	uint64_t offset = iterator[SLOT] - words[MAP];
	struct hc_allocation block;

	return offset < words[SLOTS] * heap->mem->word && !(offset % heap->mem->word) &&
	       iterator[ELEMENT] - iterator[BLOCK] < block_size(iterator) &&
	       hc_allocation_word(heap, map, offset) == iterator[BLOCK] &&
	       hc_heap_used_at(heap, iterator[BLOCK], &block) &&
	       hc_block_fits(&block, block_size(iterator));
}

static void match(struct hc_finder *finder, const struct hc_site *site)
{
	uint64_t slots = hc_site_word(site, SLOTS), words[WORDS];
	struct hc_allocation map;

	if (slots - 1 >= UINT32_MAX ||
	    hc_site_word(site, END + SLOT) - site->value >= slots * site->word)
		return;
	for (int i = 0; i < WORDS; i++)
		words[i] = hc_site_word(site, i);
	if (words[BEGIN + SLOT] <= words[END + SLOT] &&
	    block_size(words + BEGIN) == block_size(words + END) &&
	    hc_heap_used_at(finder->heap, site->value, &map) &&
	    hc_block_fits(&map, slots * site->word) &&
	    is_iterator(finder->heap, words, words + BEGIN, &map) &&
	    is_iterator(finder->heap, words, words + END, &map)) {
		hc_finder_claim(finder, HC_SHAPE_deque_map, site->address, map.id);
		hc_finder_put_off(finder, HC_SHAPE_deque_map, site->address);
	}
}

// Only the header that won the map gets the blocks.
static void finish(struct hc_finder *finder, uint64_t header)
{
	const struct hc_heap *heap = finder->heap;
	uint64_t words[WORDS];
	struct hc_allocation map, block;

	hc_header_read(heap, header, words, WORDS);
	if (!hc_heap_used_at(heap, words[MAP], &map) ||
	    (__atomic_load_n(&finder->types->holders[map.id], __ATOMIC_RELAXED) &
	     HC_CLAIM_HEADER) != header)
		return;
	for (uint64_t slot = words[BEGIN + SLOT]; slot <= words[END + SLOT]; slot += finder->word)
		if (hc_heap_used_at(heap, hc_allocation_word(heap, &map, slot - words[MAP]),
				    &block) &&
		    hc_block_fits(&block, block_size(words + BEGIN)))
			hc_finder_claim(finder, HC_SHAPE_deque_block, header, block.id);
}

static bool use_map(const struct hc_heap *heap, uint64_t header, const struct hc_allocation *map,
		    struct hc_use *out)
{
	uint64_t words[WORDS];

	hc_header_read(heap, header, words, WORDS);
	out->used.start = map->address + (words[BEGIN + SLOT] - words[MAP]);
	out->used.end = map->address + (words[END + SLOT] - words[MAP]) + heap->mem->word;
	out->capacity = words[SLOTS] * heap->mem->word;
	return true;
}

static bool use_block(const struct hc_heap *heap, uint64_t header,
		      const struct hc_allocation *block, struct hc_use *out)
{
	uint64_t words[WORDS], mask = heap->mem->address_mask;

	hc_header_read(heap, header, words, WORDS);
	out->capacity = block_size(words + BEGIN);
	out->used.end = block->address + out->capacity;
	if ((words[BEGIN + BLOCK] & mask) == block->address)
		out->used.start = words[BEGIN + ELEMENT] & mask;
	if ((words[END + BLOCK] & mask) == block->address)
		out->used.end = words[END + ELEMENT] & mask;
	return true;
}

const struct hc_shape hc_shape_deque_map = {
	.pattern.name = "%DequeMap",
	.pattern.owning_words = UINT64_MAX,
	.pattern.container = "std::deque",
	.is_verified = true,
	.next = HC_NEXT_NUMBER,
	.match = match,
	.finish = finish,
	.use = use_map,
};

const struct hc_shape hc_shape_deque_block = {
	.pattern.name = "%DequeBlock",
	.pattern.container = "std::deque",
	.is_verified = true,
	.pattern.entry = HC_NO_ENTRY,
	.use = use_block,
};
