#include "shape.h"

#define SHAPE_ROW(name) &hc_shape_##name,
const struct hc_shape *const hc_shapes[HC_SHAPE_END] = {NULL, HC_SHAPES(SHAPE_ROW)};

const struct hc_pattern *hc_naming_pattern(const struct hc_naming *types, hc_id id)
{
	const struct hc_shape *shape = hc_claim_shape(types->holders[id]);

	return shape ? &shape->pattern : NULL;
}

const struct hc_pattern *hc_pattern_at(size_t index)
{
	return index < HC_SHAPE_END - 1 ? &hc_shapes[index + 1]->pattern : NULL;
}

bool hc_claim_use(const struct hc_heap *heap, uint64_t claim, const struct hc_allocation *block,
		  struct hc_use *out)
{
	const struct hc_shape *shape = hc_claim_shape(claim);

	*out = (struct hc_use){.used = hc_allocation_range(block), .capacity = block->size};
	return shape && shape->use && shape->use(heap, claim & HC_CLAIM_HEADER, block, out);
}

bool hc_types_pattern_fill(const struct hc_naming *types, const struct hc_allocation *allocation,
			   struct hc_fill *out)
{
	struct hc_use use;

	if (!hc_claim_use(types->roots->heap, types->holders[allocation->id], allocation, &use))
		return false;
	*out = (struct hc_fill){hc_range_size(use.used), use.capacity, use.elements};
	return true;
}

// UINT32_MAX where it is absent.
static uint32_t character_at(const struct hc_heap *heap, const struct hc_allocation *block,
			     uint64_t offset, unsigned width)
{
	uint32_t character = 0;

	if (offset > block->size || width > block->size - offset)
		return UINT32_MAX;
	if (block->bytes && width == 1)
		return block->bytes[offset];
	return hc_mem_read(heap->mem, block->address + offset, &character, width) ? character
										  : UINT32_MAX;
}

bool hc_block_has_string(const struct hc_heap *heap, const struct hc_allocation *block,
			 uint64_t offset, uint64_t length, unsigned width)
{
	enum {
		LAST_CODE_POINT = 0x10ffff
	};
	uint64_t end = offset + length * width;

	if (character_at(heap, block, end, width))
		return false;
	// An array of numbers has zeros here and there, so wide text must start and end as text.
	return width == 1 ||
	       (length && character_at(heap, block, offset, width) - 1 < LAST_CODE_POINT &&
		character_at(heap, block, end - width, width) - 1 < LAST_CODE_POINT);
}

void hc_header_read(const struct hc_heap *heap, uint64_t header, uint64_t *words, unsigned count)
{
	unsigned word = heap->mem->word;
	const struct hc_region *region = hc_heap_region(heap, header);
	const uint8_t *bytes = region && region->bytes && region->range.end - header >= count * word
				       ? region->bytes + (header - region->range.start)
				       : hc_mem_view(heap->mem, header, count * word);

	for (unsigned i = 0; i < count; i++)
		words[i] = bytes ? hc_load(bytes + i * word, word)
				 : hc_mem_peek(heap->mem, header + i * word);
}
