// std::vector:        begin | end | end of storage
// std::vector<bool>:  begin | 0 | last word | bits in it | end of storage
#include "naming/shape.h"

static bool are_ordered(uint64_t begin, uint64_t end, uint64_t limit)
{
	return begin <= end && end <= limit;
}

// Sets the ends of the elements and of the storage.
static bool decode(const uint64_t *words, unsigned word, uint64_t *end, uint64_t *limit)
{
	if (are_ordered(words[0], words[1], words[2])) {
		*end = words[1];
		*limit = words[2];
		return true;
	}
	uint32_t bits = words[3];
	*end = words[2] + (bits ? word : 0);
	*limit = words[4];
	return !(uint32_t)words[1] && bits < 8 * word && !((*end | *limit) & (word - 1)) &&
	       are_ordered(words[0], *end, *limit);
}

// A frame keeps the header of a destroyed vector, and malloc soon hands its block to an object.
// A vector of such objects has the vtable's address again with each element.
static bool is_lone_object(const struct hc_finder *finder, const struct hc_allocation *block)
{
	const struct hc_heap *heap = finder->heap;
	uint64_t first = hc_block_word(heap, block, 0);
	const struct hc_module *module = hc_core_module(finder->types->roots->process->core, first);

	if (!module || !hc_range_has(module->relro, first) ||
	    hc_mem_peek(heap->mem, first - 2 * finder->word))
		return false;
	for (uint64_t at = finder->word; at < HC_MIN(block->size, HC_PAGE); at += finder->word)
		if (hc_allocation_word(heap, block, at) == first)
			return false;
	return block->size < HC_PAGE;
}

static void match(struct hc_finder *finder, const struct hc_site *site)
{
	uint64_t third = hc_site_word(site, 2), end, limit;
	if (third < site->value)
		return;

	uint64_t words[] = {site->value, hc_site_word(site, 1), third, hc_site_word(site, 3),
			    hc_site_word(site, 4)};
	struct hc_allocation block;
	if (decode(words, site->word, &end, &limit) &&
	    hc_heap_used_at(finder->heap, site->value, &block) &&
	    hc_block_fits(&block, limit - site->value) &&
	    !hc_range_has(hc_allocation_range(&block), site->address) &&
	    !(finder->on_stack && is_lone_object(finder, &block)))
		hc_finder_claim(finder, HC_SHAPE_vector, site->address, block.id);
}

static bool use(const struct hc_heap *heap, uint64_t header, const struct hc_allocation *block,
		struct hc_use *out)
{
	uint64_t words[5], end, limit;

	if (!header)
		return false;
	hc_header_read(heap, header, words, HC_LENGTH(words));
	if (!decode(words, heap->mem->word, &end, &limit))
		return false;
	out->used.end = block->address + (end - words[0]);
	out->capacity = limit - words[0];
	return true;
}

const struct hc_shape hc_shape_vector = {
	.pattern.name = "%VectorBody",
	.pattern.container = "std::vector",
	.match = match,
	.use = use,
};
