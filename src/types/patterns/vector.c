// std::vector:        begin | end | end of storage
// std::vector<bool>:  begin | 0 | last word | bits in it | end of storage
#include "types/shape.h"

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
	    !hc_range_has(hc_allocation_range(&block), site->address))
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
	.pattern = {.name = "%VectorBody"},
	.container = "std::vector",
	.match = match,
	.use = use,
};
