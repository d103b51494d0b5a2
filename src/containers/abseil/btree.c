// btree_map, btree_set and their multi kinds. A node is plain bytes to the compiler:
//
//     parent | four bytes: position, start, count, room | slots | children, unless it is a leaf
//
// A node that has children says 0 for its room. A leaf that is the root may be a small one.
#include "containers/abseil/decoders.h"

#include "containers/binding.h"
#include "containers/nodes.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	ROOT,
	SIZE
};
enum {
	COUNT_BYTE = 2,
	ROOM_BYTE = 3,
	HEADER_BYTES = 4,
	USUAL_NODE = 256, // bytes of a leaf
	FEWEST_SLOTS = 4,
	TALLEST = 32
};

static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	struct hc_catalog *catalog = binding->catalog;
	uint64_t word = catalog->core->arch->word;
	struct hc_layout *slot = hc_template_parameter(catalog, type, 0);

	if (hc_starts_with(type->key, "absl::btree_map<") ||
	    hc_starts_with(type->key, "absl::btree_multimap<"))
		slot = hc_entry_of(catalog, slot, hc_template_parameter(catalog, type, 1), 0,
				   (const char *[]){"first", "second"});
	if (!slot || !slot->size)
		return false;
	uint64_t offset = hc_align_up(word + HEADER_BYTES, hc_alignment_of(catalog, slot));
	uint64_t most =
		HC_MAX((USUAL_NODE - HC_MIN(offset, USUAL_NODE)) / slot->size, FEWEST_SLOTS);
	binding->element = slot;
	binding->values[0] = (struct hc_node_values){slot, offset, most};
	binding->links_offset = hc_align_up(offset + most * slot->size, word);
	return true;
}

static enum hc_container_state read_tree(struct hc_container *tree)
{
	tree->length = tree->fields[SIZE];
	// An empty one points to a constant node.
	if (!tree->length)
		return tree->fields[ROOT] ? HC_CONTAINER_EMPTY : HC_CONTAINER_BROKEN;
	return hc_nodes_read(tree, tree->fields[ROOT], 0);
}

static uint8_t header_byte(const struct hc_container *tree, const struct hc_allocation *node,
			   unsigned index)
{
	return hc_block_word(tree->heap, node, 1) >> 8 * index;
}

static uint64_t node_bytes(const struct hc_container *tree, const struct hc_allocation *node)
{
	const struct hc_node_values *slots = tree->binding->values;
	uint64_t room = header_byte(tree, node, ROOM_BYTE);

	return room ? slots->offset + room * slots->type->size
		    : tree->binding->links_offset + (slots->count + 1) * tree->heap->mem->word;
}

static void walk_node(const struct hc_container *tree, struct hc_container_visitor *visitor,
		      const struct hc_allocation *node, unsigned depth)
{
	const struct hc_heap *heap = tree->heap;
	const struct hc_node_values *slots = tree->binding->values;
	uint64_t count = header_byte(tree, node, COUNT_BYTE), links = tree->binding->links_offset;
	uint64_t room = header_byte(tree, node, ROOM_BYTE), end = node->address + node->size;
	struct hc_allocation child;

	if (depth > TALLEST || hc_cancelled() || count > (room ?: slots->count) ||
	    !hc_request_fits(heap, node, node_bytes(tree, node)) ||
	    !visitor->block(visitor, tree, node, HC_PART_NODE))
		return;
	struct hc_object run = hc_block_object(node, slots->offset);
	if (visitor->elements)
		visitor->elements(visitor, tree, &run, slots->type, count);
	if (visitor->spare)
		visitor->spare(visitor, tree, node,
			       (struct hc_range){run.address + count * slots->type->size,
						 room ? end : node->address + links});
	if (room)
		return;
	if (visitor->spare)
		visitor->spare(visitor, tree, node,
			       (struct hc_range){
				       node->address + links + (count + 1) * heap->mem->word, end});
	for (uint64_t i = 0; i <= count; i++)
		if (hc_heap_used_at(heap,
				    hc_allocation_word(heap, node, links + i * heap->mem->word),
				    &child))
			walk_node(tree, visitor, &child, depth + 1);
}

static void walk(const struct hc_container *tree, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	if (state == HC_CONTAINER_HOLDS)
		walk_node(tree, visitor, &tree->block, 0);
}

static void measure(const struct hc_container *tree, const struct hc_allocation *node,
		    enum hc_container_part part, struct hc_use *out)
{
	const struct hc_node_values *slots = tree->binding->values;
	uint64_t room = header_byte(tree, node, ROOM_BYTE) ?: slots->count;
	uint64_t vacant =
		(room - HC_MIN(header_byte(tree, node, COUNT_BYTE), room)) * slots->type->size;

	(void)part;
	out->capacity = HC_MIN(node_bytes(tree, node), node->size);
	out->used.end = node->address + out->capacity - HC_MIN(vacant, out->capacity);
}

const struct hc_container_decoder hc_abseil_btree = {
	.recipes = (const struct hc_recipe[]){{"absl::btree_", NULL, 0}, {0}},
	.fields = {"root_", "size_"},
	.node_noun = "node",
	.has_arrays = true,
	.bind = bind,
	.read = read_tree,
	.walk = walk,
	.measure = measure,
};
