// What all containers share that keep each element in a node.
#pragma once

#include <heapcore/containers/decoder.h>

// Checks the length against the first node, which is at `first` unless that equals `none`.
enum hc_container_state hc_nodes_read(struct hc_container *container, uint64_t first,
				      uint64_t none);

// Offers the visitor a node, and then its element. False where the node is too small, or the
// visitor keeps out of it.
static inline bool hc_nodes_visit(const struct hc_container *container,
				  struct hc_container_visitor *visitor,
				  const struct hc_allocation *node)
{
	if (node->size < container->prefix + container->element_size ||
	    !visitor->block(visitor, container, node, HC_PART_NODE))
		return false;
	if (visitor->elements) {
		struct hc_object value = hc_block_object(node, container->prefix);
		visitor->elements(visitor, container, &value, container->element, 1);
	}
	return true;
}

// Follows the first word of each node, up to `end` and for at most `most` nodes.
void hc_nodes_walk_chain(const struct hc_container *container, struct hc_container_visitor *visitor,
			 uint64_t end, uint64_t most);
void hc_nodes_measure(const struct hc_container *container, const struct hc_allocation *block,
		      enum hc_container_part part, struct hc_use *out);
