// Pointers to slices and to trait objects: borrowed, in a Box, or counted by Rc or Arc.
#include "containers/rust/decoders.h"

#include "containers/array.h"

enum {
	POINTER,
	LENGTH,
	VTABLE = LENGTH
};

static enum hc_container_state find_block(struct hc_container *wide)
{
	wide->data = wide->fields[POINTER] & wide->heap->mem->address_mask;
	wide->capacity = wide->length;
	if (!wide->prefix && (!wide->length || !wide->element_size))
		return HC_CONTAINER_EMPTY;
	if (wide->data + 1 == 0) // a Weak that never had a value
		return HC_CONTAINER_EMPTY;
	wide->data += wide->prefix;
	enum hc_container_state state = hc_array_find_block(wide, 0);
	if (state != HC_CONTAINER_HOLDS)
		return state;
	// Rc and Arc start with the strong count.
	wide->is_dropped = wide->binding->is_shared && !hc_block_word(wide->heap, &wide->block, 0);
	return wide->binding->is_borrowed ? HC_CONTAINER_ELSEWHERE : state;
}

static enum hc_container_state read_slice(struct hc_container *slice)
{
	slice->length = slice->fields[LENGTH];
	return find_block(slice);
}

static enum hc_container_state read_trait_object(struct hc_container *object)
{
	struct hc_catalog *catalog = object->binding->catalog;

	if (!hc_core_module(catalog->core, object->fields[VTABLE]))
		return HC_CONTAINER_BROKEN;
	object->element = hc_catalog_behind_vtable(catalog, object->fields[VTABLE]);
	if (!object->element)
		return HC_CONTAINER_UNKNOWN;
	object->element_size = object->element->size;
	object->prefix = hc_align_up(object->binding->link_bytes,
				     hc_layout_plan(catalog, object->element)->alignment);
	object->length = 1;
	return find_block(object);
}

static void walk_trait_object(const struct hc_container *object, enum hc_container_state state,
			      struct hc_container_visitor *visitor)
{
	if (state != HC_CONTAINER_HOLDS ||
	    !visitor->block(visitor, object, &object->block, HC_PART_VALUE) || !visitor->elements ||
	    object->is_dropped)
		return;
	struct hc_object value = hc_block_object(&object->block, object->prefix);
	visitor->elements(visitor, object, &value, object->element, 1);
}

const struct hc_container_decoder hc_rust_slice = {
	.fields = {"data_ptr", "length"},
	.is_sequence = true,
	.read = read_slice,
	.walk = hc_array_walk,
	.measure = hc_array_measure,
};

const struct hc_container_decoder hc_rust_trait_object = {
	.fields = {"pointer", "vtable"},
	.is_dynamic = true,
	.read = read_trait_object,
	.walk = walk_trait_object,
	.measure = hc_array_measure,
};
