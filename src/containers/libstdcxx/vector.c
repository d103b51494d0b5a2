// std::vector:        begin | end | end of storage
// std::vector<bool>:  begin | 0 | last word | bits in it | end of storage
#include "containers/libstdcxx/decoders.h"

#include "containers/array.h"
#include "containers/libstdcxx/header.h"

#include <heapcore/util/text.h>

enum {
	BEGIN,
	END,
	LIMIT,
	LAST_WORD = LIMIT,
	LAST_BITS,
	BITS_LIMIT
};

static bool are_ordered(uint64_t begin, uint64_t end, uint64_t limit)
{
	return begin <= end && end <= limit;
}

// Gives a vector of bits the fields of any other. False where it is none.
static bool unpack_bits(uint64_t *fields, unsigned word)
{
	uint32_t bits = fields[LAST_BITS];
	bool starts_at_bit_0 = !(uint32_t)fields[END];

	fields[END] = fields[LAST_WORD] + (bits ? word : 0);
	fields[LIMIT] = fields[BITS_LIMIT];
	return starts_at_bit_0 && bits < 8 * word &&
	       !((fields[END] | fields[LIMIT]) & (word - 1)) &&
	       are_ordered(fields[BEGIN], fields[END], fields[LIMIT]);
}

static enum hc_container_state read_vector(struct hc_container *vector)
{
	uint64_t *fields = vector->fields, size = vector->element_size;

	if (!vector->binding && !are_ordered(fields[BEGIN], fields[END], fields[LIMIT]) &&
	    !unpack_bits(fields, vector->heap->mem->word))
		return HC_CONTAINER_BROKEN;
	vector->data = fields[BEGIN] & vector->heap->mem->address_mask;
	vector->knows_length = !(vector->unknown & 1 << END);
	if (!fields[BEGIN] || !size)
		return fields[END] || fields[LIMIT] ? HC_CONTAINER_BROKEN : HC_CONTAINER_EMPTY;
	uint64_t used = vector->knows_length ? fields[END] - fields[BEGIN] : 0,
		 room = fields[LIMIT] - fields[BEGIN];
	if (vector->unknown & 1 << LIMIT)
		room = hc_heap_used_at(vector->heap, vector->data, &vector->block)
			       ? vector->block.size / size * size
			       : used;
	vector->length = used / size;
	vector->capacity = room / size;
	return used % size || room % size ? HC_CONTAINER_BROKEN : hc_array_find_block(vector, 0);
}

static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	return !hc_starts_with(type->key, "std::vector<bool,") && hc_std_bind(type, binding);
}

const struct hc_container_decoder hc_std_vector = {
	.recipes = (const struct hc_recipe[]){{"std::vector<", "std::", 0}, {0}},
	.fields = {"_M_start|__begin_", "+", "+"},
	.field_count = BITS_LIMIT + 1,
	.dispensable = 1 << END | 1 << LIMIT,
	.is_sequence = true,
	.bind = bind,
	.read = read_vector,
	.walk = hc_array_walk,
	.measure = hc_array_measure,
};

// A frame keeps the header of a destroyed vector, and malloc soon hands its block to an object.
// A vector of such objects has the vtable's address again with each element.
static bool is_lone_object(const struct hc_prober *prober, const struct hc_container *vector)
{
	const struct hc_heap *heap = prober->heap;
	const struct hc_allocation *block = &vector->block;
	const struct hc_root_range *root =
		hc_heap_region(heap, vector->header)
			? NULL
			: HC_RANGE_FIND(&prober->roots->ranges, vector->header);

	if (!root || root->kind != HC_ROOT_STACK || block->size >= HC_PAGE)
		return false;
	uint64_t first = hc_block_word(heap, block, 0);
	const struct hc_module *module = hc_core_module(prober->roots->process->core, first);
	if (!module || !hc_range_has(module->relro, first) ||
	    hc_mem_peek(heap->mem, first - 2 * heap->mem->word))
		return false;
	for (uint64_t at = heap->mem->word; at < block->size; at += heap->mem->word)
		if (hc_allocation_word(heap, block, at) == first)
			return false;
	return true;
}

static void match(struct hc_prober *prober, const struct hc_probe_site *site)
{
	struct hc_container vector;

	if (hc_site_read(prober, site, &hc_std_vector, BEGIN, &vector) == HC_CONTAINER_HOLDS &&
	    vector.capacity && !hc_range_has(hc_allocation_range(&vector.block), site->address) &&
	    !is_lone_object(prober, &vector))
		hc_prober_claim_all(prober, &vector, site->address, HC_PATTERN_VECTOR,
				    HC_NO_PATTERN);
}

const struct hc_probe hc_probe_vector = {
	{[HC_WORD_POINTER] = 1 << BEGIN | 1 << LIMIT, [HC_WORD_RISING] = 1 << BEGIN | 1 << END},
	.match = match};

const struct hc_probe hc_probe_bit_vector = {
	{[HC_WORD_POINTER] = 1 << BEGIN | 1 << LAST_WORD | 1 << BITS_LIMIT,
	 [HC_WORD_LOW_ZERO] = 1 << END},
	.match = match};
