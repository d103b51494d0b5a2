// std::deque:  map | its slots | begin | end, and each of those two iterators is
//
//     element | its block | the block's end | the block's slot in the map
#include "containers/libstdcxx/decoders.h"

#include "containers/array.h"
#include "containers/libstdcxx/header.h"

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
enum {
	USUAL_BLOCK = 512 // bytes; a larger element has a block to itself
};

static uint64_t block_bytes(const uint64_t *iterator)
{
	return iterator[BLOCK_END] - iterator[BLOCK];
}

static bool is_iterator(const struct hc_container *deque, const uint64_t *iterator)
{
	uint64_t offset = iterator[SLOT] - deque->fields[MAP], word = deque->heap->mem->word;

	return offset < deque->fields[SLOTS] * word && !(offset % word) &&
	       iterator[ELEMENT] - iterator[BLOCK] < block_bytes(iterator);
}

static enum hc_container_state read_deque(struct hc_container *deque)
{
	const uint64_t *fields = deque->fields, *begin = fields + BEGIN, *end = fields + END;
	uint64_t size = HC_MAX(deque->element_size, 1), word = deque->heap->mem->word;
	uint64_t per_block = deque->binding ? HC_MAX(USUAL_BLOCK / size, 1) : block_bytes(begin);

	deque->data = fields[MAP] & deque->heap->mem->address_mask;
	if (!deque->data)
		return fields[SLOTS] ? HC_CONTAINER_BROKEN : HC_CONTAINER_EMPTY;
	if (fields[SLOTS] > UINT32_MAX || !is_iterator(deque, begin) || !is_iterator(deque, end) ||
	    block_bytes(begin) != per_block * size || block_bytes(end) != per_block * size ||
	    begin[SLOT] > end[SLOT] || (begin[SLOT] == end[SLOT] && begin[ELEMENT] > end[ELEMENT]))
		return HC_CONTAINER_BROKEN;
	uint64_t blocks = (end[SLOT] - begin[SLOT]) / word + 1;
	deque->first = (begin[ELEMENT] - begin[BLOCK]) / size;
	deque->length =
		(blocks - 1) * per_block + (end[ELEMENT] - end[BLOCK]) / size - deque->first;
	deque->capacity = blocks * per_block;
	if (!hc_heap_used_at(deque->heap, deque->data, &deque->block))
		return HC_CONTAINER_UNKNOWN;
	return hc_request_fits(deque->heap, &deque->block, fields[SLOTS] * word)
		       ? HC_CONTAINER_HOLDS
		       : HC_CONTAINER_BROKEN;
}

static void measure(const struct hc_container *deque, const struct hc_allocation *block,
		    enum hc_container_part part, struct hc_use *out)
{
	const uint64_t *begin = deque->fields + BEGIN, *end = deque->fields + END;
	uint64_t mask = deque->heap->mem->address_mask, word = deque->heap->mem->word;

	if (!deque->capacity) // its header is not known
		return;
	if (part == HC_PART_TABLE) {
		out->used = (struct hc_range){begin[SLOT] & mask, (end[SLOT] & mask) + word};
		out->capacity = deque->fields[SLOTS] * word;
		return;
	}
	out->capacity = block_bytes(begin);
	out->used.end = block->address + out->capacity;
	if ((begin[BLOCK] & mask) == block->address)
		out->used.start = begin[ELEMENT] & mask;
	if ((end[BLOCK] & mask) == block->address)
		out->used.end = end[ELEMENT] & mask;
}

static bool block_in_slot(const struct hc_container *deque, uint64_t slot,
			  struct hc_allocation *block)
{
	return hc_heap_used_at(
		       deque->heap,
		       hc_allocation_word(deque->heap, &deque->block, slot - deque->fields[MAP]),
		       block) &&
	       hc_request_fits(deque->heap, block, block_bytes(deque->fields + BEGIN));
}

static void walk(const struct hc_container *deque, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	struct hc_allocation block;

	if (state != HC_CONTAINER_HOLDS ||
	    !visitor->block(visitor, deque, &deque->block, HC_PART_TABLE))
		return;
	for (uint64_t slot = deque->fields[BEGIN + SLOT]; slot <= deque->fields[END + SLOT];
	     slot += deque->heap->mem->word) {
		if (!block_in_slot(deque, slot, &block))
			continue;
		if (!visitor->block(visitor, deque, &block, HC_PART_NODE))
			return;
		if (!visitor->elements || !deque->element_size)
			continue;
		struct hc_range used = hc_container_use(deque, &block, HC_PART_NODE).used;
		struct hc_object run = hc_block_object(&block, used.start - block.address);
		visitor->elements(visitor, deque, &run, deque->element,
				  hc_range_size(used) / deque->element_size);
	}
}

const struct hc_container_decoder hc_std_deque = {
	.recipes = (const struct hc_recipe[]){{"std::deque<", "std::", 0}, {0}},
	.fields = {"_M_map", "_M_map_size", "_M_start", "+", "+", "+", "_M_finish", "+", "+", "+"},
	.field_count = WORDS,
	.node_noun = "block",
	.table_noun = "map",
	.has_arrays = true,
	.bind = hc_std_bind,
	.read = read_deque,
	.walk = walk,
	.measure = measure,
};

static void finish(struct hc_prober *prober, uint64_t header)
{
	hc_prober_claim_nodes_if_won(prober, header, HC_PATTERN_DEQUE_BLOCK);
}

static bool is_in_map(const struct hc_container *deque, const uint64_t *iterator)
{
	struct hc_allocation block;

	return block_in_slot(deque, iterator[SLOT], &block) &&
	       block.address == (iterator[BLOCK] & deque->heap->mem->address_mask);
}

static void match(struct hc_prober *prober, const struct hc_probe_site *site)
{
	struct hc_container deque;

	if (hc_site_read(prober, site, &hc_std_deque, MAP, &deque) != HC_CONTAINER_HOLDS ||
	    !is_in_map(&deque, deque.fields + BEGIN) || !is_in_map(&deque, deque.fields + END))
		return;
	hc_prober_claim_all(prober, &deque, site->address, HC_PATTERN_DEQUE_MAP, HC_NO_PATTERN);
	HC_PUSH(&prober->deferred, {finish, site->address});
}

const struct hc_probe hc_probe_deque = {
	{[HC_WORD_POINTER] = 1 << MAP | 0xf << BEGIN, [HC_WORD_NUMBER] = 1 << SLOTS},
	.match = match};
