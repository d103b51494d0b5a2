// std::basic_string since GCC 5:  characters | length | 16 bytes: the capacity, or a short string
#include "naming/shape.h"

// The size of a character, or 0 where the header does not describe the block.
static unsigned width_of(const struct hc_heap *heap, const struct hc_allocation *block,
			 uint64_t length, uint64_t capacity)
{
	for (unsigned width = 1; width <= 4 && capacity < block->size; width *= 2)
		if (capacity >= HC_INLINE_BYTES / width &&
		    hc_block_fits(block, (capacity + 1) * width) &&
		    hc_block_has_string(heap, block, 0, length, width))
			return width;
	return 0;
}

// Four bytes of text can equal an address, but eight cannot.
static bool starts_with_pointer(const struct hc_finder *finder, const struct hc_allocation *block)
{
	uint64_t first = hc_block_word(finder->heap, block, 0);

	return finder->word == 8 && !(first >> 48) &&
	       (hc_heap_region(finder->heap, first) ||
		hc_core_module(finder->types->roots->process->core, first));
}

static void match(struct hc_finder *finder, const struct hc_site *site)
{
	uint64_t length = hc_site_word(site, 1), capacity = hc_site_word(site, 2);
	struct hc_allocation block;

	if (capacity < HC_INLINE_BYTES / 4 || length > capacity ||
	    site->after < 2 * site->word + HC_INLINE_BYTES || capacity >= HC_LARGEST_NUMBER ||
	    !hc_heap_used_at(finder->heap, site->value, &block))
		return;
	unsigned width = width_of(finder->heap, &block, length, capacity);
	if (!width || (length * width >= 8 && starts_with_pointer(finder, &block)))
		return;
	hc_finder_claim(finder, HC_SHAPE_long_string, site->address, block.id);
	// A node's links can pass for a header, but a node does not start as text does.
	finder->new_abi_lead += (uint8_t)hc_block_word(finder->heap, &block, 0) >= ' ';
}

static bool use(const struct hc_heap *heap, uint64_t header, const struct hc_allocation *block,
		struct hc_use *out)
{
	uint64_t words[3], buffer = header + 2 * heap->mem->word;

	if (!header)
		return false;
	hc_header_read(heap, header, words, HC_LENGTH(words));
	unsigned width = width_of(heap, block, words[1], words[2]);
	out->used.end = block->address + (words[1] + 1) * width;
	out->capacity = (words[2] + 1) * width;
	out->elements = words[1];
	out->idle_in_header = (struct hc_range){buffer + heap->mem->word, buffer + HC_INLINE_BYTES};
	return width;
}

const struct hc_shape hc_shape_long_string = {
	.pattern.name = "%LongString",
	.pattern.holds_text = true,
	.pattern.container = "std::string",
	.next = HC_NEXT_NUMBER,
	.match = match,
	.use = use,
};
