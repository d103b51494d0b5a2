// std::deque:  map | its first slot in use | past the last | its end | first element | size
//
// The elements count through the blocks of the slots in use. Without a type, it is not known how
// many a block has, and so all of each block counts as used.
#include "containers/libcxx/decoders.h"

#include "containers/array.h"

#include <heapcore/util/work.h>

enum {
	MAP,
	BEGIN,
	END,
	LIMIT,
	FIRST,
	SIZE,
	WORDS
};
enum {
	USUAL_BLOCK = 4096, // bytes
	FEWEST_ELEMENTS = 16,
	SPARE_BLOCKS = 2 // at most, at each end
};

static uint64_t per_block(const struct hc_container *deque)
{
	return HC_MAX(USUAL_BLOCK / HC_MAX(deque->element_size, 1), FEWEST_ELEMENTS);
}

static uint64_t block_count(const struct hc_container *deque)
{
	return (deque->fields[END] - deque->fields[BEGIN]) / deque->heap->mem->word;
}

static enum hc_container_state read_deque(struct hc_container *deque)
{
	const uint64_t *fields = deque->fields;

	deque->data = fields[MAP] & deque->heap->mem->address_mask;
	if (!deque->data)
		return fields[LIMIT] || fields[SIZE] ? HC_CONTAINER_BROKEN : HC_CONTAINER_EMPTY;
	if (fields[MAP] > fields[BEGIN] || fields[BEGIN] > fields[END] ||
	    fields[END] > fields[LIMIT] || fields[LIMIT] - fields[MAP] > UINT32_MAX ||
	    (fields[BEGIN] | fields[END]) % deque->heap->mem->word)
		return HC_CONTAINER_BROKEN;
	deque->first = fields[FIRST];
	deque->length = fields[SIZE];
	deque->capacity = block_count(deque) * per_block(deque);
	if (deque->first > deque->capacity || deque->length > deque->capacity - deque->first)
		return HC_CONTAINER_BROKEN;
	if (!hc_heap_used_at(deque->heap, deque->data, &deque->block))
		return HC_CONTAINER_UNKNOWN;
	return hc_request_fits(deque->heap, &deque->block, fields[LIMIT] - fields[MAP])
		       ? HC_CONTAINER_HOLDS
		       : HC_CONTAINER_BROKEN;
}

static bool block_with_index(const struct hc_container *deque, uint64_t index,
			     struct hc_allocation *block)
{
	const struct hc_heap *heap = deque->heap;
	uint64_t offset = deque->fields[BEGIN] - deque->fields[MAP] + index * heap->mem->word;

	if (!hc_heap_used_at(heap, hc_allocation_word(heap, &deque->block, offset), block))
		return false;
	return deque->binding ? hc_request_fits(heap, block, per_block(deque) * deque->element_size)
			      : block->size > USUAL_BLOCK - USUAL_BLOCK / FEWEST_ELEMENTS;
}

// Of the block with this index, as offsets in it.
static struct hc_range used_part(const struct hc_container *deque, uint64_t index)
{
	uint64_t count = per_block(deque), start = index * count;
	uint64_t from = HC_MIN(HC_MAX(deque->first, start) - start, count);
	uint64_t to = HC_MIN(HC_MAX(deque->first + deque->length, start) - start, count);

	return (struct hc_range){from * deque->element_size, to * deque->element_size};
}

static void measure(const struct hc_container *deque, const struct hc_allocation *block,
		    enum hc_container_part part, struct hc_use *out)
{
	uint64_t mask = deque->heap->mem->address_mask, count = block_count(deque);
	struct hc_allocation near_end;

	if (!deque->capacity) // its header is not known
		return;
	if (part == HC_PART_TABLE) {
		out->used =
			(struct hc_range){deque->fields[BEGIN] & mask, deque->fields[END] & mask};
		out->capacity = deque->fields[LIMIT] - deque->fields[MAP];
		return;
	}
	if (!deque->binding)
		return;
	out->capacity = per_block(deque) * deque->element_size;
	out->used.end = block->address + out->capacity;
	for (uint64_t i = 0; i < HC_MIN(2 * count, 2 * (SPARE_BLOCKS + 1)); i++) {
		uint64_t index = i % 2 ? count - 1 - i / 2 : i / 2;
		struct hc_range used = used_part(deque, index);
		if (block_with_index(deque, index, &near_end) && near_end.id == block->id)
			out->used = (struct hc_range){block->address + used.start,
						      block->address + used.end};
	}
}

static void walk(const struct hc_container *deque, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	struct hc_allocation block;

	if (state != HC_CONTAINER_HOLDS ||
	    !visitor->block(visitor, deque, &deque->block, HC_PART_TABLE))
		return;
	for (uint64_t i = 0; i < block_count(deque) && !hc_cancelled(); i++) {
		if (!block_with_index(deque, i, &block))
			continue;
		if (!visitor->block(visitor, deque, &block, HC_PART_NODE))
			return;
		struct hc_range used = used_part(deque, i);
		struct hc_object run = hc_block_object(&block, used.start);
		if (visitor->elements && deque->element_size)
			visitor->elements(visitor, deque, &run, deque->element,
					  hc_range_size(used) / deque->element_size);
	}
}

static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	(void)type;
	binding->start = binding->fields[MAP];
	return true;
}

const struct hc_container_decoder hc_libcxx_deque = {
	.recipes = (const struct hc_recipe[]){{"std::deque<", "std::", 0}, {0}},
	.fields = {"__map_", "+", "+", "+", "__start_", "+"},
	.field_count = WORDS,
	.node_noun = "block",
	.table_noun = "map",
	.has_arrays = true,
	.bind = bind,
	.read = read_deque,
	.walk = walk,
	.measure = measure,
};

static void finish(struct hc_prober *prober, uint64_t header)
{
	hc_prober_claim_nodes_if_won(prober, header, HC_PATTERN_LIBCXX_DEQUE_BLOCK);
}

static void match(struct hc_prober *prober, const struct hc_probe_site *site)
{
	struct hc_container deque;
	struct hc_allocation first, last;

	if (site->after < WORDS * site->word ||
	    hc_site_read(prober, site, &hc_libcxx_deque, MAP, &deque) != HC_CONTAINER_HOLDS ||
	    !deque.capacity || !block_with_index(&deque, 0, &first) ||
	    !block_with_index(&deque, block_count(&deque) - 1, &last) ||
	    hc_request_fit(prober->heap, &last, first.size - HC_MIN(first.size, 32)) == HC_FIT_NOT)
		return;
	if (hc_prober_claim(prober, HC_PATTERN_LIBCXX_DEQUE_MAP, site->address, deque.block.id)) {
		hc_bit_set_shared(prober->to_measure, deque.block.id);
		HC_PUSH(&prober->deferred, {finish, site->address});
	}
}

const struct hc_probe hc_probe_libcxx_deque = {
	{[HC_WORD_POINTER] = 1 << MAP | 1 << BEGIN | 1 << END | 1 << LIMIT,
	 [HC_WORD_RISING] = 1 << MAP | 1 << BEGIN | 1 << END,
	 [HC_WORD_NUMBER] = 1 << FIRST | 1 << SIZE},
	.match = match};
