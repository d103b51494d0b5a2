// The flat and the node kinds of hash map and set. A slot of the node kinds is a pointer.
//
//     | a control byte for each slot | an end mark and a group more | slots |
#include "containers/abseil/decoders.h"

#include "containers/binding.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	CONTROLS,
	SLOTS,
	SIZE,
	CAPACITY
};
enum {
	VACANT = 0x80,
	WIDEST_GROUP = 16,
	POLL_EVERY = 4096
};

// A map's slot is a union of pairs with and without a constant key.
static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	struct hc_layout *slots = hc_find_field(binding->catalog, type, "slots_").type;

	if (slots->form != HC_FORM_POINTER)
		return false;
	struct hc_layout *slot = hc_layout_complete(binding->catalog, slots->target);
	if (hc_starts_with(slot->key, "absl::container_internal::map_slot_type<"))
		slot = hc_find_field(binding->catalog, slot, "value").type;
	binding->element = slot;
	return slot && slot->size;
}

static enum hc_container_state read_table(struct hc_container *table)
{
	const struct hc_heap *heap = table->heap;
	uint64_t bytes;

	table->length = table->fields[SIZE];
	table->capacity = table->fields[CAPACITY];
	table->data = table->fields[SLOTS] & heap->mem->address_mask;
	if (!table->capacity) // it points to a constant group
		return table->length || !table->fields[CONTROLS] ? HC_CONTAINER_BROKEN
								 : HC_CONTAINER_EMPTY;
	if (table->capacity & (table->capacity + 1) || table->length > table->capacity ||
	    __builtin_mul_overflow(table->capacity, table->element_size, &bytes) ||
	    !hc_heap_used_at(heap, table->fields[CONTROLS], &table->block))
		return HC_CONTAINER_BROKEN;
	table->prefix = table->data - table->block.address;
	return bytes <= table->block.size &&
			       table->prefix - table->capacity <=
				       WIDEST_GROUP + table->element_size &&
			       hc_request_fits(heap, &table->block, table->prefix + bytes)
		       ? HC_CONTAINER_HOLDS
		       : HC_CONTAINER_BROKEN;
}

static void walk(const struct hc_container *table, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	const struct hc_allocation *block = &table->block;
	uint64_t size = table->element_size, control;

	if (state != HC_CONTAINER_HOLDS || !visitor->block(visitor, table, block, HC_PART_ELEMENTS))
		return;
	struct hc_object controls = hc_block_object(block, 0);
	for (uint64_t i = 0; i < table->capacity && ((i + 1) % POLL_EVERY || !hc_cancelled());
	     i++) {
		struct hc_object slot = hc_block_object(block, table->prefix + i * size);
		if (!hc_object_read(table->heap->mem, &controls, i, 1, &control))
			return;
		if (control & VACANT && visitor->spare)
			visitor->spare(visitor, table, block,
				       (struct hc_range){slot.address, slot.address + size});
		else if (!(control & VACANT) && visitor->elements)
			visitor->elements(visitor, table, &slot, table->element, 1);
	}
}

static void measure(const struct hc_container *table, const struct hc_allocation *block,
		    enum hc_container_part part, struct hc_use *out)
{
	(void)part;
	out->used.end = block->address + table->prefix + table->length * table->element_size;
	out->capacity = table->prefix + table->capacity * table->element_size;
}

const struct hc_container_decoder hc_abseil_hash_table = {
	.recipes = (const struct hc_recipe[]){{"absl::flat_hash_", NULL, 0},
					      {"absl::node_hash_", NULL, 0},
					      {0}},
	.fields = {"ctrl_", "slots_", "size_", "capacity_"},
	.is_keyed = true,
	.has_varying_prefix = true,
	.bind = bind,
	.read = read_table,
	.walk = walk,
	.measure = measure,
};
