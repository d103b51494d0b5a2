// BTreeMap and BTreeSet. A leaf has a count and arrays of keys and values; a branch is a leaf with
// an array of children behind it.
#include "containers/rust/decoders.h"

#include "containers/binding.h"
#include "containers/nodes.h"

#include <heapcore/util/work.h>

enum {
	ROOT,
	LENGTH,
	HEIGHT
};
enum {
	KEYS,
	VALUES
};
enum {
	TALLEST = 24
};

static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	struct hc_catalog *catalog = binding->catalog;
	struct hc_layout *leaf =
		hc_find_pointee(catalog, hc_find_field(catalog, type, "node").type);
	struct hc_member keys = hc_find_field(catalog, leaf, "keys");
	uint64_t most = keys.type ? keys.type->count : 0;

	binding->values[KEYS] = (struct hc_node_values){binding->element, keys.offset, most};
	binding->values[VALUES] =
		(struct hc_node_values){hc_template_parameter(catalog, leaf, 1),
					hc_find_field(catalog, leaf, "vals").offset, most};
	binding->element = leaf;
	binding->branch = hc_find_pointee(catalog, hc_find_field(catalog, leaf, "parent").type);
	binding->count_offset = hc_find_field(catalog, leaf, "len").offset;
	binding->links_offset = hc_find_field(catalog, binding->branch, "edges").offset;
	return most && binding->values[VALUES].type &&
	       binding->values[VALUES].offset != HC_NO_OFFSET &&
	       binding->count_offset != HC_NO_OFFSET && binding->links_offset != HC_NO_OFFSET;
}

static enum hc_container_state read_tree(struct hc_container *tree)
{
	tree->length = tree->fields[LENGTH];
	if (tree->fields[ROOT] && tree->fields[HEIGHT] > TALLEST)
		return HC_CONTAINER_BROKEN;
	// One that was emptied keeps its root.
	tree->knows_length = !tree->fields[ROOT] || tree->length || tree->fields[HEIGHT];
	return hc_nodes_read(tree, tree->fields[ROOT], 0);
}

// UINT64_MAX where it is absent.
static uint64_t key_count(const struct hc_container *tree, const struct hc_allocation *node)
{
	struct hc_object whole = hc_block_object(node, 0);
	uint64_t count;

	return hc_object_read(tree->heap->mem, &whole, tree->binding->count_offset,
			      sizeof(uint16_t), &count)
		       ? count
		       : UINT64_MAX;
}

static void report_spare(const struct hc_container *tree, struct hc_container_visitor *visitor,
			 const struct hc_allocation *node, uint64_t from, uint64_t to)
{
	if (visitor->spare && tree->knows_length && from < HC_MIN(to, node->size))
		visitor->spare(visitor, tree, node,
			       (struct hc_range){node->address + from,
						 node->address + HC_MIN(to, node->size)});
}

// The height was checked, which bounds the recursion.
static void walk_node(const struct hc_container *tree, struct hc_container_visitor *visitor,
		      uint64_t address, uint64_t height)
{
	const struct hc_binding *binding = tree->binding;
	uint64_t word = tree->heap->mem->word;
	struct hc_allocation node;

	if (hc_cancelled() || !hc_heap_used_at(tree->heap, address, &node) ||
	    !hc_request_fits(tree->heap, &node,
			     (height ? binding->branch : binding->element)->size))
		return;
	uint64_t count = key_count(tree, &node);
	if (count > binding->values[KEYS].count ||
	    !visitor->block(visitor, tree, &node, HC_PART_NODE))
		return;
	for (const struct hc_node_values *array = binding->values;
	     array <= &binding->values[VALUES]; array++) {
		struct hc_object run = hc_block_object(&node, array->offset);
		if (visitor->elements)
			visitor->elements(visitor, tree, &run, array->type, count);
		report_spare(tree, visitor, &node, array->offset + count * array->type->size,
			     array->offset + array->count * array->type->size);
	}
	if (!height)
		return;
	report_spare(tree, visitor, &node, binding->links_offset + (count + 1) * word, node.size);
	for (uint64_t i = 0; i <= count; i++)
		walk_node(tree, visitor,
			  hc_allocation_word(tree->heap, &node, binding->links_offset + i * word),
			  height - 1);
}

static void walk(const struct hc_container *tree, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	if (state == HC_CONTAINER_HOLDS)
		walk_node(tree, visitor, tree->data, tree->fields[HEIGHT]);
}

static void measure(const struct hc_container *tree, const struct hc_allocation *node,
		    enum hc_container_part part, struct hc_use *out)
{
	const struct hc_binding *binding = tree->binding;
	const struct hc_node_values *arrays = binding->values;
	uint64_t vacant = (arrays[KEYS].count - HC_MIN(key_count(tree, node), arrays[KEYS].count)) *
			  (arrays[KEYS].type->size + arrays[VALUES].type->size);

	(void)part;
	out->capacity =
		(node->size >= binding->branch->size ? binding->branch : binding->element)->size;
	out->used.end = node->address + out->capacity - HC_MIN(vacant, out->capacity);
}

#define BTREE "alloc::collections::btree::"

const struct hc_container_decoder hc_rust_btree = {
	.recipes = (const struct hc_recipe[]){{BTREE "map::BTreeMap<", "alloc::", 0},
					      {BTREE "set::BTreeSet<", BTREE "map::", 0},
					      {0}},
	.fields = {"node", "length", "height"},
	.node_noun = "node",
	.has_arrays = true,
	.bind = bind,
	.read = read_tree,
	.walk = walk,
	.measure = measure,
};
