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
// Where the nodes of a red-black tree have their words, by index.
struct hc_tree_shape {
	unsigned parent, left, right, colour;
	uint64_t colour_mask; // of the bits in its word that are no padding
};

// True where the node has a colour, and links back to the parent.
static inline bool hc_nodes_is_child(const struct hc_heap *heap, const struct hc_tree_shape *shape,
				     const struct hc_allocation *node, uint64_t parent)
{
	return (hc_block_word(heap, node, shape->colour) & shape->colour_mask) <= 1 &&
	       (hc_block_word(heap, node, shape->parent) & heap->mem->address_mask) == parent;
}

// From the container's block, which is the root. Without a type, a tree that was caught in the
// middle of an update keeps the nodes whose links still agree.
void hc_nodes_walk_tree(const struct hc_container *tree, const struct hc_tree_shape *shape,
			struct hc_container_visitor *visitor);
void hc_nodes_measure(const struct hc_container *container, const struct hc_allocation *block,
		      enum hc_container_part part, struct hc_use *out);
