// Reads a container's own fields, and checks them against each other and against its block.
#include "naming/spread.h"

enum {
	SMALL_STRING_BYTES = 16,
	DEQUE_BLOCK_BYTES = 512,
	WIDEST_CONTROL_GROUP = 16,
	TALLEST_BTREE = 24
};
#define MOST_BYTES (1ULL << 46)

uint64_t hc_container_header(struct hc_dwarf *dwarf, const struct hc_container *container)
{
	return container->header ? hc_align_up(container->header,
					       hc_plan(dwarf, container->element)->alignment)
				 : 0;
}

uint64_t hc_deque_block_elements(const struct hc_container *container)
{
	return HC_MAX(DEQUE_BLOCK_BYTES / HC_MAX(container->element->size, 1), 1);
}

// For elements that lie side by side, `header` bytes into their block.
static enum hc_state find_block(struct hc_dwarf *dwarf, struct hc_extent *extent, uint64_t header,
				uint64_t spare_elements)
{
	uint64_t size = extent->element->size, bytes;

	if (extent->length > extent->capacity ||
	    __builtin_mul_overflow(extent->capacity + spare_elements, size, &bytes) ||
	    bytes > MOST_BYTES)
		return HC_STATE_BROKEN;
	if (hc_heap_used_at(dwarf->heap, extent->data - header, &extent->block)) {
		enum hc_fit fit = hc_fit(&extent->block, header + bytes);
		if (fit != HC_FIT_ROOMY)
			return fit == HC_FIT_NOT ? HC_STATE_BROKEN : HC_STATE_HOLDS;
		return HC_STATE_ELSEWHERE;
	}
	hc_id around = hc_heap_find(dwarf->heap, extent->data);
	if (around != HC_NO_ID ? hc_heap_is_used(dwarf->heap, around)
			       : hc_mem_segment(dwarf->mem, extent->data) ||
					 hc_core_mapping(dwarf->catalog.core, extent->data))
		return HC_STATE_ELSEWHERE;
	return HC_STATE_BROKEN;
}

static enum hc_state read_string(struct hc_dwarf *dwarf, const struct hc_object *object,
				 const struct hc_container *container, struct hc_extent *out)
{
	out->capacity = out->fields[2];
	if (out->data != object->address + container->fields[2])
		return find_block(dwarf, out, 0, 1);
	out->capacity = SMALL_STRING_BYTES / HC_MAX(out->element->size, 1) - 1;
	return out->length <= out->capacity ? HC_STATE_EMPTY : HC_STATE_BROKEN;
}

static enum hc_state read_vector(struct hc_dwarf *dwarf, struct hc_extent *out, unsigned unknown)
{
	uint64_t size = out->element->size, start = out->fields[0];

	if (!start || !size)
		return out->fields[1] || out->fields[2] ? HC_STATE_BROKEN : HC_STATE_EMPTY;
	uint64_t used = out->knows_length ? out->fields[1] - start : 0,
		 room = out->fields[2] - start;
	if (unknown & 4)
		room = hc_heap_used_at(dwarf->heap, out->data, &out->block)
			       ? out->block.size / size * size
			       : used;
	if (used % size || room % size)
		return HC_STATE_BROKEN;
	out->length = used / size;
	out->capacity = room / size;
	return find_block(dwarf, out, 0, 0);
}

// An empty Vec points at its alignment.
static enum hc_state read_vec(struct hc_dwarf *dwarf, struct hc_extent *out, unsigned unknown)
{
	out->capacity = out->fields[2];
	if (!out->data)
		return HC_STATE_BROKEN;
	if (!out->element->size)
		return HC_STATE_EMPTY;
	if (unknown & 4) {
		if (!hc_heap_used_at(dwarf->heap, out->data, &out->block))
			return HC_STATE_UNKNOWN;
		out->capacity = out->block.size / out->element->size;
	}
	if (!out->capacity)
		return out->length || out->data > HC_PAGE ? HC_STATE_BROKEN : HC_STATE_EMPTY;
	return find_block(dwarf, out, 0, 0);
}

// Before Rust 1.67 a VecDeque kept `tail`, its front, and `head`, its end.
static enum hc_state read_ring(struct hc_dwarf *dwarf, const struct hc_container *container,
			       struct hc_extent *out, unsigned unknown)
{
	bool has_tail = container->fields[4] != HC_NO_FIELD;

	out->knows_length = !unknown;
	out->first = has_tail ? out->fields[4] : out->fields[3];
	if (has_tail)
		out->length = (out->fields[3] - out->first) & (out->fields[2] - 1);
	if (unknown)
		out->first = out->length = 0;
	enum hc_state state = read_vec(dwarf, out, unknown);
	return state == HC_STATE_HOLDS && out->first >= out->capacity ? HC_STATE_BROKEN : state;
}

static enum hc_state read_wide_pointer(struct hc_dwarf *dwarf, const struct hc_container *container,
				       struct hc_extent *out)
{
	if (container->kind == HC_RUST_DYN) {
		if (!hc_core_module(dwarf->catalog.core, out->fields[1]))
			return HC_STATE_BROKEN;
		out->element = hc_catalog_behind_vtable(&dwarf->catalog, out->fields[1]);
		out->length = 1;
		if (!out->element)
			return HC_STATE_UNKNOWN;
	}
	uint64_t header = container->header ? hc_align_up(container->header,
							  hc_plan(dwarf, out->element)->alignment)
					    : 0;
	out->capacity = out->length;
	if (!header && (!out->length || !out->element->size))
		return HC_STATE_EMPTY;
	if (out->data + 1 == 0) // a Weak that never had a value
		return HC_STATE_EMPTY;
	out->data += header;
	enum hc_state state = find_block(dwarf, out, header, 0);
	return state == HC_STATE_HOLDS && container->is_borrowed ? HC_STATE_ELSEWHERE : state;
}

//   | bucket n-1 | ... | bucket 0 | control 0 | ... | control n-1 | a group more |
//                                 ^ ctrl
static enum hc_state read_swiss_table(struct hc_dwarf *dwarf, struct hc_extent *out)
{
	uint64_t control = out->data, buckets = out->fields[2] + 1, bytes;

	if (buckets == 1)
		return out->length || !control ? HC_STATE_BROKEN : HC_STATE_EMPTY;
	if (!buckets || (buckets & (buckets - 1)) || out->length >= buckets ||
	    __builtin_mul_overflow(buckets, out->element->size, &bytes) || bytes > control)
		return HC_STATE_BROKEN;
	hc_id id = hc_heap_find(dwarf->heap, control);
	if (!hc_heap_is_used(dwarf->heap, id))
		return HC_STATE_BROKEN;
	out->block = hc_heap_get(dwarf->heap, id);
	out->capacity = buckets;
	out->data = control - bytes;
	uint64_t taken = control - out->block.address + buckets;
	return out->data - out->block.address < WIDEST_CONTROL_GROUP && taken <= out->block.size &&
			       hc_fit(&out->block, HC_MIN(taken + WIDEST_CONTROL_GROUP,
							  out->block.size)) >= HC_FIT_LOOSE
		       ? HC_STATE_HOLDS
		       : HC_STATE_BROKEN;
}

static enum hc_state read_nodes(struct hc_dwarf *dwarf, const struct hc_object *object,
				const struct hc_container *container, struct hc_extent *out)
{
	bool is_ring = container->kind == HC_STD_LIST;

	out->knows_length = out->knows_length && container->fields[1] != HC_NO_FIELD;
	out->capacity = out->length;
	if (out->data == (is_ring ? object->address + container->fields[0] : 0))
		return out->length ? HC_STATE_BROKEN : HC_STATE_EMPTY;
	if (out->knows_length && (!out->length || out->length > MOST_BYTES))
		return HC_STATE_BROKEN;
	if (!hc_heap_used_at(dwarf->heap, out->data, &out->block))
		return hc_mem_segment(dwarf->mem, out->data) ? HC_STATE_UNKNOWN : HC_STATE_BROKEN;
	return out->block.size >= hc_container_header(dwarf, container) + out->element->size
		       ? HC_STATE_HOLDS
		       : HC_STATE_BROKEN;
}

// Each of its two iterators is: current, first, last, and the place in the map.
static enum hc_state read_deque(struct hc_dwarf *dwarf, const struct hc_object *object,
				const struct hc_container *container, struct hc_extent *out)
{
	uint64_t start[4], finish[4], size = HC_MAX(out->element->size, 1), word = dwarf->mem->word;
	uint64_t per_block = hc_deque_block_elements(container), slots = out->fields[1];

	for (unsigned i = 0; i < 4; i++)
		if (!hc_object_word(dwarf, object, container->fields[2] + i * word, &start[i]) ||
		    !hc_object_word(dwarf, object, container->fields[3] + i * word, &finish[i]))
			return HC_STATE_UNKNOWN;
	if (!out->data)
		return slots ? HC_STATE_BROKEN : HC_STATE_EMPTY;
	uint64_t from = (start[3] - out->data) / word, to = (finish[3] - out->data) / word;
	uint64_t head = (start[0] - start[1]) / size, tail = (finish[0] - finish[1]) / size;
	if (from > to || to >= slots || slots > MOST_BYTES || head >= per_block ||
	    tail >= per_block || start[2] - start[1] != per_block * size ||
	    (from == to && tail < head))
		return HC_STATE_BROKEN;
	out->first = from * per_block + head;
	out->length = to * per_block + tail - out->first;
	out->capacity = (to - from + 1) * per_block;
	if (!hc_heap_used_at(dwarf->heap, out->data, &out->block))
		return HC_STATE_UNKNOWN;
	return hc_fit(&out->block, slots * word) >= HC_FIT_LOOSE ? HC_STATE_HOLDS : HC_STATE_BROKEN;
}

enum hc_state hc_extent_read(struct hc_dwarf *dwarf, const struct hc_object *object,
			     const struct hc_container *container, struct hc_extent *out)
{
	unsigned unknown = 0;

	for (unsigned i = 0; i < HC_CONTAINER_FIELDS; i++) {
		out->fields[i] = 0;
		if (container->fields[i] != HC_NO_FIELD &&
		    !hc_object_word(dwarf, object, container->fields[i], &out->fields[i]))
			unknown |= 1U << i;
	}
	out->element = container->element;
	out->data = out->fields[0] & dwarf->mem->address_mask;
	out->first = out->capacity = 0;
	out->length = out->fields[1];
	out->knows_length = !(unknown & 2);
	if (unknown & 1)
		return HC_STATE_UNKNOWN;

	switch (container->kind) {
	case HC_STD_VECTOR:
		return read_vector(dwarf, out, unknown);
	case HC_RUST_VEC:
		return read_vec(dwarf, out, unknown);
	case HC_RUST_DEQUE:
		return read_ring(dwarf, container, out, unknown);
	case HC_RUST_HASH:
		return unknown & 4 ? HC_STATE_UNKNOWN : read_swiss_table(dwarf, out);
	default:
		break;
	}
	if (unknown)
		return HC_STATE_UNKNOWN;
	switch (container->kind) {
	case HC_STD_STRING:
		return read_string(dwarf, object, container, out);
	case HC_STD_DEQUE:
		return read_deque(dwarf, object, container, out);
	case HC_RUST_SLICE:
	case HC_RUST_DYN:
		return read_wide_pointer(dwarf, container, out);
	case HC_RUST_BTREE:
		if (out->data && !out->length && out->fields[2] == 0) // emptied, but for its root
			out->knows_length = false;
		return out->data && out->fields[2] > TALLEST_BTREE
			       ? HC_STATE_BROKEN
			       : read_nodes(dwarf, object, container, out);
	default:
		return read_nodes(dwarf, object, container, out);
	}
}

struct hc_fill hc_extent_fill(const struct hc_container *container, const struct hc_extent *extent)
{
	uint64_t size = extent->element->size + (container->kind == HC_RUST_HASH);
	uint64_t fixed =
		container->kind == HC_STD_STRING ? size : extent->data - extent->block.address;

	return (struct hc_fill){fixed + extent->length * size, fixed + extent->capacity * size,
				extent->length};
}
