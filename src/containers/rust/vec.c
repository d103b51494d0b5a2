// Vec, the types that wrap one, and VecDeque.
#include "containers/rust/decoders.h"

#include "containers/array.h"

enum {
	POINTER,
	LENGTH,
	CAPACITY,
	HEAD,
	TAIL
};

static bool bind_vec(struct hc_layout *type, struct hc_binding *binding)
{
	binding->holds_text = !strcmp(type->name, "String") || !strcmp(type->name, "PathBuf") ||
			      !strcmp(type->name, "OsString");
	return true;
}

// An empty one points at its alignment.
static enum hc_container_state find_block(struct hc_container *vec)
{
	vec->data = vec->fields[POINTER] & vec->heap->mem->address_mask;
	vec->capacity = vec->fields[CAPACITY];
	if (!vec->data)
		return HC_CONTAINER_BROKEN;
	if (!vec->element_size)
		return HC_CONTAINER_EMPTY;
	if (vec->unknown & 1 << CAPACITY) {
		if (!hc_heap_used_at(vec->heap, vec->data, &vec->block))
			return HC_CONTAINER_UNKNOWN;
		vec->capacity = vec->block.size / vec->element_size;
	}
	if (!vec->capacity)
		return vec->length || vec->data > HC_PAGE ? HC_CONTAINER_BROKEN
							  : HC_CONTAINER_EMPTY;
	return hc_array_find_block(vec, 0);
}

static enum hc_container_state read_vec(struct hc_container *vec)
{
	vec->length = vec->fields[LENGTH];
	vec->knows_length = !(vec->unknown & 1 << LENGTH);
	return find_block(vec);
}

// Before Rust 1.67 it kept `tail`, its front, and `head`, its end.
static enum hc_container_state read_deque(struct hc_container *ring)
{
	bool has_tail = ring->binding->fields[TAIL] != HC_NO_OFFSET;

	ring->knows_length = ring->unknown == 1U << (has_tail ? LENGTH : TAIL);
	if (ring->knows_length) {
		ring->first = ring->fields[has_tail ? TAIL : HEAD];
		ring->length =
			has_tail ? (ring->fields[HEAD] - ring->first) & (ring->fields[CAPACITY] - 1)
				 : ring->fields[LENGTH];
	}
	enum hc_container_state state = find_block(ring);
	return state == HC_CONTAINER_HOLDS && ring->first >= ring->capacity ? HC_CONTAINER_BROKEN
									    : state;
}

#define VEC "alloc::vec::Vec<"

const struct hc_container_decoder hc_rust_vec = {
	.recipes =
		(const struct hc_recipe[]){{VEC, VEC, 0},
					   {"alloc::string::String", VEC, 0},
					   {"alloc::collections::binary_heap::BinaryHeap<", VEC, 0},
					   {"std::path::PathBuf", VEC, 0},
					   {"std::ffi::os_str::OsString", VEC, 0},
					   {0}},
	.fields = {"pointer", "len", "cap"},
	.dispensable = ~(1U << POINTER),
	.is_sequence = true,
	.bind = bind_vec,
	.read = read_vec,
	.walk = hc_array_walk,
	.measure = hc_array_measure,
};

const struct hc_container_decoder hc_rust_deque = {
	.recipes =
		(const struct hc_recipe[]){
			{"alloc::collections::vec_deque::VecDeque<", "alloc::", 0}, {0}},
	.fields = {"pointer", "?len", "cap", "head", "?tail"},
	.dispensable = ~(1U << POINTER),
	.is_ring = true,
	.read = read_deque,
	.walk = hc_array_walk,
	.measure = hc_array_measure,
};
