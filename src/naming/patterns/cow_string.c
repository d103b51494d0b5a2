// std::basic_string before GCC 5 is one pointer, to the characters of this block:
//     length | capacity | other sharers, or -1 | characters
// Any copy of that pointer looks like a sharer, so the block never gets a holder.
#include "naming/shape.h"

enum {
	HEAD_WORDS = 3
};

static bool use(const struct hc_heap *heap, uint64_t header, const struct hc_allocation *block,
		struct hc_use *out)
{
	uint64_t head = HEAD_WORDS * heap->mem->word;
	uint64_t length = hc_block_word(heap, block, 0), capacity = hc_block_word(heap, block, 1);
	int32_t sharers = (int32_t)hc_block_word(heap, block, 2);

	(void)header;
	if (!capacity || length > capacity || capacity >= block->size || sharers < -1 ||
	    sharers > 1 << 28)
		return false;
	for (unsigned width = 1; width <= 4; width *= 4) {
		if (!hc_block_fits(block, head + (capacity + 1) * width) ||
		    !hc_block_has_string(heap, block, head, length, width))
			continue;
		out->used.end = block->address + head + (length + 1) * width;
		out->capacity = head + (capacity + 1) * width;
		out->elements = length;
		return true;
	}
	return false;
}

static void match(struct hc_finder *finder, const struct hc_site *site)
{
	uint64_t start = site->value - HEAD_WORDS * site->word;
	struct hc_allocation block;
	struct hc_use unused;

	if (start & (2 * site->word - 1) || !hc_heap_used_at(finder->heap, start, &block) ||
	    !use(finder->heap, 0, &block, &unused))
		return;
	// The ends of an array of small numbers pass for such a pointer, as does a block's own.
	if (hc_site_word(site, -1) == start || hc_site_word(site, -2) == start ||
	    hc_range_has(hc_allocation_range(&block), site->address))
		return;
	hc_finder_claim(finder, HC_SHAPE_cow_string, 0, block.id);
	finder->new_abi_lead--;
}

const struct hc_shape hc_shape_cow_string = {
	.pattern.name = "%COWStringBody",
	.pattern.holds_text = true,
	.pattern.container = "std::string",
	.match = match,
	.use = use,
};
