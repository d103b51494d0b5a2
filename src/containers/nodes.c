#include "containers/nodes.h"

#include "containers/array.h"

#include <heapcore/util/work.h>

enum {
	DEEPEST_TREE = 80, // twice the logarithm of any count, and some
	POLL_EVERY = 4096
};

enum hc_container_state hc_nodes_read(struct hc_container *container, uint64_t first, uint64_t none)
{
	const struct hc_heap *heap = container->heap;

	container->data = first & heap->mem->address_mask;
	container->capacity = container->length;
	if (container->data == none)
		return container->length ? HC_CONTAINER_BROKEN : HC_CONTAINER_EMPTY;
	if (container->knows_length && container->length - 1 >= HC_LARGEST_CONTAINER)
		return HC_CONTAINER_BROKEN;
	if (!hc_block_at(heap, container->data, &container->block))
		return container->binding && hc_mem_segment(heap->mem, container->data)
			       ? HC_CONTAINER_UNKNOWN
			       : HC_CONTAINER_BROKEN;
	return container->block.size >= container->prefix + container->element_size
		       ? HC_CONTAINER_HOLDS
		       : HC_CONTAINER_BROKEN;
}

void hc_nodes_walk_chain(const struct hc_container *container, struct hc_container_visitor *visitor,
			 uint64_t end, uint64_t most)
{
	struct hc_allocation node;

	for (uint64_t next = container->data, count = 1;
	     count <= most && next != end && hc_block_at(container->heap, next, &node); count++) {
		next = hc_block_word(container->heap, &node, 0);
		hc_block_prefetch(container->heap, next);
		if (!hc_nodes_visit(container, visitor, &node) ||
		    (!(count % POLL_EVERY) && hc_cancelled()))
			return;
	}
}

void hc_nodes_walk_tree(const struct hc_container *tree, const struct hc_tree_shape *shape,
			struct hc_container_visitor *visitor)
{
	const struct hc_heap *heap = tree->heap;
	const unsigned sides[] = {shape->right, shape->left};
	struct hc_allocation waiting[DEEPEST_TREE];
	unsigned count = 0;

	waiting[count++] = tree->block;
	for (uint64_t seen = 1; count && (seen % POLL_EVERY || !hc_cancelled()); seen++) {
		struct hc_allocation node = waiting[--count];
		if (!hc_nodes_visit(tree, visitor, &node))
			continue;
		for (size_t i = 0; i < HC_LENGTH(sides) && count < DEEPEST_TREE; i++) {
			uint64_t child = hc_block_word(heap, &node, sides[i]);
			count += child && child != tree->header &&
				 hc_block_at(heap, child, &waiting[count]) &&
				 (tree->binding ||
				  hc_nodes_is_child(heap, shape, &waiting[count], node.address));
		}
	}
}

void hc_nodes_measure(const struct hc_container *container, const struct hc_allocation *block,
		      enum hc_container_part part, struct hc_use *out)
{
	(void)part;
	if (!container->binding)
		return;
	out->capacity = container->prefix + container->element_size;
	out->used.end = block->address + out->capacity;
}
