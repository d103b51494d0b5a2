// LinkedList.
#include "containers/rust/decoders.h"

#include "containers/binding.h"
#include "containers/nodes.h"

#include <heapcore/util/work.h>

enum {
	HEAD,
	LENGTH
};

static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	struct hc_catalog *catalog = binding->catalog;
	struct hc_layout *node =
		hc_find_pointee(catalog, hc_find_field(catalog, type, "head").type);

	binding->values[0] = (struct hc_node_values){
		binding->element, hc_find_field(catalog, node, "element").offset, 1};
	binding->element = node;
	binding->links_offset = hc_find_field(catalog, node, "next").offset;
	return binding->values[0].offset != HC_NO_OFFSET && binding->links_offset != HC_NO_OFFSET;
}

static enum hc_container_state read_list(struct hc_container *list)
{
	list->length = list->fields[LENGTH];
	return hc_nodes_read(list, list->fields[HEAD], 0);
}

static void walk(const struct hc_container *list, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	const struct hc_node_values *value = list->binding->values;
	struct hc_allocation node;

	for (uint64_t next = state == HC_CONTAINER_HOLDS ? list->data : 0;
	     !hc_cancelled() && hc_heap_used_at(list->heap, next, &node) &&
	     node.size >= list->element_size &&
	     visitor->block(visitor, list, &node, HC_PART_NODE);) {
		struct hc_object element = hc_block_object(&node, value->offset);
		if (visitor->elements)
			visitor->elements(visitor, list, &element, value->type, 1);
		next = hc_allocation_word(list->heap, &node, list->binding->links_offset);
	}
}

const struct hc_container_decoder hc_rust_list = {
	.recipes =
		(const struct hc_recipe[]){
			{"alloc::collections::linked_list::LinkedList<", "alloc::", 0}, {0}},
	.fields = {"head", "len"},
	.node_noun = "node",
	.bind = bind,
	.read = read_list,
	.walk = walk,
	.measure = hc_nodes_measure,
};
