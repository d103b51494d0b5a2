#include "containers/array.h"

enum hc_container_state hc_array_outside_block(const struct hc_container *container)
{
	const struct hc_heap *heap = container->heap;

	if (!container->binding)
		return HC_CONTAINER_BROKEN;
	hc_id around = hc_heap_find(heap, container->data);
	bool is_mapped = around != HC_NO_ID
				 ? hc_heap_is_used(heap, around)
				 : hc_mem_segment(heap->mem, container->data) ||
					   hc_core_mapping(container->binding->catalog->core,
							   container->data);
	return is_mapped ? HC_CONTAINER_ELSEWHERE : HC_CONTAINER_BROKEN;
}

static void visit_run(const struct hc_container *container, struct hc_container_visitor *visitor,
		      uint64_t first, uint64_t count)
{
	struct hc_object run = hc_block_object(&container->block,
					       container->prefix + first * container->element_size);

	visitor->elements(visitor, container, &run, container->element, count);
}

void hc_array_walk(const struct hc_container *container, enum hc_container_state state,
		   struct hc_container_visitor *visitor)
{
	const struct hc_allocation *block = &container->block;

	if (state != HC_CONTAINER_HOLDS ||
	    !visitor->block(visitor, container, block, HC_PART_ELEMENTS))
		return;
	uint64_t straight = HC_MIN(container->length, container->capacity - container->first);
	uint64_t wrapped = container->length - straight, size = container->element_size;
	if (visitor->elements && !container->is_dropped) {
		visit_run(container, visitor, container->first,
			  container->knows_length ? straight : container->capacity);
		if (wrapped)
			visit_run(container, visitor, 0, wrapped);
	}
	if (!visitor->spare || !container->knows_length)
		return;
	uint64_t front = container->data + container->first * size;
	if (container->first)
		visitor->spare(visitor, container, block,
			       (struct hc_range){container->data + wrapped * size, front});
	visitor->spare(visitor, container, block,
		       (struct hc_range){front + straight * size, block->address + block->size});
}

void hc_array_measure(const struct hc_container *container, const struct hc_allocation *block,
		      enum hc_container_part part, struct hc_use *out)
{
	(void)part;
	out->used.end =
		block->address + container->prefix + container->length * container->element_size;
	out->capacity = container->prefix + container->capacity * container->element_size;
}
