// multi_index_container. Each element has one node, which all the indices link:
//
//     value | the links of one index | those of the next | ...
//
// The container points to an end node, which has no value. Links point to the links of a node, not
// to its start, and a tree's parent has the colour in its lowest bit. Hashed and random-access
// indices also have a table each. The walk follows every link, so it need not tell the kinds apart.
#include "containers/boost/decoders.h"

#include "containers/array.h"
#include "containers/binding.h"
#include "containers/nodes.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#define DETAIL "boost::multi_index::detail::"

enum {
	SIZE,
	END_NODE,
	FIRST_TABLE
};
enum {
	COLOUR_BIT = 1
};

// The indices are bases of each other, and the tables lie in their members.
static void bind_tables(struct hc_binding *binding, struct hc_layout *type, uint64_t offset,
			unsigned *steps_left)
{
	if (!*steps_left || binding->field_count == HC_MOST_FIELDS)
		return;
	--*steps_left;
	if (hc_starts_with(type->key, DETAIL "auto_space<")) {
		struct hc_member data = hc_find_field(binding->catalog, type, "data_");
		if (data.type)
			binding->fields[binding->field_count++] = offset + data.offset;
		return;
	}
	hc_layout_open(binding->catalog, type);
	HC_EACH(member, &type->members)
		if (hc_starts_with(member->type->key, DETAIL))
			bind_tables(binding, member->type, offset + member->offset, steps_left);
}

// False also for the offsets that stand in for pointers in shared memory.
static bool bind_end_node(struct hc_binding *binding, struct hc_layout *type)
{
	HC_EACH(base, &type->members) {
		if (!hc_starts_with(base->type->key, DETAIL "header_holder<"))
			continue;
		struct hc_member end = hc_find_field(binding->catalog, base->type, "member");
		if (!end.type || end.type->form != HC_FORM_POINTER)
			return false;
		binding->fields[END_NODE] = base->offset + end.offset;
		binding->branch = hc_layout_complete(binding->catalog, end.type->target);
		return true;
	}
	return false;
}

static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	struct hc_catalog *catalog = binding->catalog;
	unsigned steps_left = 4 * HC_DEEPEST_TYPE;

	binding->links_offset = hc_align_up(binding->element->size, catalog->core->arch->word);
	if (!binding->element->size || !bind_end_node(binding, type) ||
	    binding->branch->size <= binding->links_offset)
		return false;
	bind_tables(binding, type, 0, &steps_left);
	// The list of indices would fill several lines.
	binding->name = type->name = hc_catalog_text(catalog, "boost::multi_index_container<%s>",
						     binding->element->name);
	return true;
}

static enum hc_container_state read_container(struct hc_container *container)
{
	container->capacity = container->length = container->fields[SIZE];
	return container->length < HC_LARGEST_CONTAINER &&
			       hc_heap_used_at(container->heap, container->fields[END_NODE],
					       &container->block) &&
			       hc_request_fits(container->heap, &container->block,
					       container->binding->branch->size)
		       ? HC_CONTAINER_HOLDS
		       : HC_CONTAINER_BROKEN;
}

// The node that a link leads to. False where it leads to the end node or into a table.
static bool find_node(const struct hc_container *container, uint64_t link,
		      struct hc_allocation *out)
{
	const struct hc_heap *heap = container->heap;
	const struct hc_binding *binding = container->binding;
	uint64_t address = link & heap->mem->address_mask & ~(uint64_t)COLOUR_BIT;
	hc_id id = hc_heap_find(heap, address);

	if (id == HC_NO_ID || !hc_heap_is_used(heap, id))
		return false;
	*out = hc_heap_get(heap, id);
	for (unsigned i = END_NODE; i < binding->field_count; i++)
		if ((container->fields[i] & heap->mem->address_mask) == out->address)
			return false;
	return address - out->address >= binding->links_offset &&
	       hc_request_fits(heap, out, binding->branch->size);
}

// Visits the nodes that `from` leads to, and all that they lead to.
static void walk_links(const struct hc_container *container, struct hc_container_visitor *visitor,
		       struct hc_allocation from)
{
	const struct hc_heap *heap = container->heap;
	const struct hc_binding *binding = container->binding;
	HC_FREE_VEC hc_u32s waiting = {0};
	struct hc_allocation node;

	for (;; from = hc_heap_get(heap, HC_POP(&waiting))) {
		for (uint64_t at = binding->links_offset; at < binding->branch->size;
		     at += heap->mem->word)
			if (find_node(container, hc_allocation_word(heap, &from, at), &node) &&
			    hc_nodes_visit(container, visitor, &node))
				HC_PUSH(&waiting, node.id);
		if (!waiting.count || hc_cancelled())
			return;
	}
}

// The nodes of a random-access index do not link each other. Each points back to its place in the
// table, which tells it from what an erased element left there.
static void walk_table(const struct hc_container *container, struct hc_container_visitor *visitor,
		       const struct hc_allocation *table)
{
	const struct hc_heap *heap = container->heap;
	struct hc_allocation node;

	for (uint64_t at = 0; at < table->size && !hc_cancelled(); at += heap->mem->word) {
		uint64_t link = hc_allocation_word(heap, table, at) & heap->mem->address_mask;
		if (find_node(container, link, &node) &&
		    hc_allocation_word(heap, &node, link - node.address) == table->address + at &&
		    hc_nodes_visit(container, visitor, &node))
			walk_links(container, visitor, node);
	}
}

static void walk(const struct hc_container *container, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	const struct hc_allocation *end = &container->block;
	struct hc_allocation table;

	if (state != HC_CONTAINER_HOLDS || !visitor->block(visitor, container, end, HC_PART_TABLE))
		return;
	if (visitor->spare)
		visitor->spare(
			visitor, container, end,
			(struct hc_range){end->address, end->address + container->element_size});
	walk_links(container, visitor, *end);
	for (unsigned i = FIRST_TABLE; i < container->binding->field_count; i++)
		if (hc_heap_used_at(container->heap, container->fields[i], &table) &&
		    visitor->block(visitor, container, &table, HC_PART_TABLE))
			walk_table(container, visitor, &table);
}

static void measure(const struct hc_container *container, const struct hc_allocation *block,
		    enum hc_container_part part, struct hc_use *out)
{
	if (part != HC_PART_NODE)
		return;
	out->capacity = HC_MIN(container->binding->branch->size, block->size);
	out->used.end = block->address + out->capacity;
}

#define CONTAINER "boost::multi_index::multi_index_container<"

const struct hc_container_decoder hc_boost_multi_index = {
	.recipes = (const struct hc_recipe[]){{CONTAINER, CONTAINER, 0}, {0}},
	.fields = {"node_count", ""},
	.node_noun = "node",
	.table_noun = "index",
	.bind = bind,
	.read = read_container,
	.walk = walk,
	.measure = measure,
};
