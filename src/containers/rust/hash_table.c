// HashMap and HashSet, which are hashbrown's table:
//
//     | bucket n-1 | ... | bucket 0 | control 0 | ... | control n-1 | a group more |
//                                   ^ ctrl
#include "containers/rust/decoders.h"

#include <heapcore/util/work.h>

enum {
	CONTROLS,
	LENGTH,
	BUCKET_MASK
};
enum {
	WIDEST_GROUP = 16,
	VACANT = 0x80,
	POLL_EVERY = 4096
};

static enum hc_container_state read_table(struct hc_container *table)
{
	const struct hc_heap *heap = table->heap;
	uint64_t controls = table->fields[CONTROLS] & heap->mem->address_mask;
	uint64_t buckets = table->fields[BUCKET_MASK] + 1, bytes;

	table->length = table->fields[LENGTH];
	table->knows_length = !table->unknown;
	if (buckets == 1)
		return table->length || !controls ? HC_CONTAINER_BROKEN : HC_CONTAINER_EMPTY;
	if (!buckets || (buckets & (buckets - 1)) || table->length >= buckets ||
	    __builtin_mul_overflow(buckets, table->element_size, &bytes) || bytes > controls)
		return HC_CONTAINER_BROKEN;
	hc_id id = hc_heap_find(heap, controls);
	if (!hc_heap_is_used(heap, id))
		return HC_CONTAINER_BROKEN;
	table->block = hc_heap_get(heap, id);
	table->capacity = buckets;
	table->data = controls - bytes;
	table->prefix = table->data - table->block.address;
	uint64_t taken = controls - table->block.address + buckets;
	return table->prefix < WIDEST_GROUP && taken <= table->block.size &&
			       hc_request_fits(heap, &table->block,
					       HC_MIN(taken + WIDEST_GROUP, table->block.size))
		       ? HC_CONTAINER_HOLDS
		       : HC_CONTAINER_BROKEN;
}

static void walk(const struct hc_container *table, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	const struct hc_allocation *block = &table->block;
	uint64_t size = table->element_size, buckets = table->capacity, control;

	if (state != HC_CONTAINER_HOLDS || !visitor->block(visitor, table, block, HC_PART_ELEMENTS))
		return;
	struct hc_object controls = hc_block_object(block, table->prefix + buckets * size);
	for (uint64_t i = 0; i < buckets && ((i + 1) % POLL_EVERY || !hc_cancelled()); i++) {
		struct hc_object bucket = hc_block_object(block, table->prefix + i * size);
		if (!hc_object_read(table->heap->mem, &controls, buckets - 1 - i, 1, &control))
			return;
		if (control & VACANT && visitor->spare && table->knows_length)
			visitor->spare(visitor, table, block,
				       (struct hc_range){bucket.address, bucket.address + size});
		else if (!(control & VACANT) && visitor->elements)
			visitor->elements(visitor, table, &bucket, table->element, 1);
	}
}

static void measure(const struct hc_container *table, const struct hc_allocation *block,
		    enum hc_container_part part, struct hc_use *out)
{
	uint64_t size = table->element_size + 1; // with its control byte

	(void)part;
	out->used.end = block->address + table->prefix + table->length * size;
	out->capacity = table->prefix + table->capacity * size;
}

#define RAW "hashbrown::raw::"

const struct hc_container_decoder hc_rust_hash_table = {
	.recipes = (const struct hc_recipe[]){{"std::collections::hash::map::HashMap<", RAW, 0},
					      {"std::collections::hash::set::HashSet<", RAW, 0},
					      {"hashbrown::map::HashMap<", RAW, 0},
					      {"hashbrown::set::HashSet<", RAW, 0},
					      {"hashbrown::table::HashTable<", RAW, 0},
					      {RAW "RawTable<", RAW, 0},
					      {RAW "inner::RawTable<", RAW, 0},
					      {0}},
	.fields = {"ctrl", "items", "bucket_mask"},
	.dispensable = 1 << LENGTH,
	.is_keyed = true,
	.read = read_table,
	.walk = walk,
	.measure = measure,
};
