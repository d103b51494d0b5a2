// std::map, std::set and their multi kinds. The root's parent is the header's link to it.
//
//     Header:  leftmost | root | size
//     Node:    left | right | parent | one byte: is black | value
#include "containers/libcxx/decoders.h"

#include "containers/nodes.h"

#include <heapcore/util/work.h>

enum {
	LEFTMOST,
	ROOT,
	SIZE
};
enum {
	LEFT,
	RIGHT,
	PARENT,
	IS_BLACK
};
enum {
	DEEPEST = 80, // twice the logarithm of any count, and some
	POLL_EVERY = 4096
};

static enum hc_container_state read_tree(struct hc_container *tree)
{
	tree->length = tree->fields[SIZE];
	return hc_nodes_read(tree, tree->fields[ROOT], 0);
}

static bool is_child(const struct hc_heap *heap, const struct hc_allocation *node, uint64_t parent)
{
	return (uint8_t)hc_block_word(heap, node, IS_BLACK) <= 1 &&
	       (hc_block_word(heap, node, PARENT) & heap->mem->address_mask) == parent;
}

static void walk(const struct hc_container *tree, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	const struct hc_heap *heap = tree->heap;
	struct hc_allocation waiting[DEEPEST];
	unsigned count = 0;

	if (state == HC_CONTAINER_HOLDS)
		waiting[count++] = tree->block;
	for (uint64_t seen = 1; count && (seen % POLL_EVERY || !hc_cancelled()); seen++) {
		struct hc_allocation node = waiting[--count];
		if (!hc_nodes_visit(tree, visitor, &node))
			continue;
		for (unsigned side = LEFT; side <= RIGHT && count < DEEPEST; side++)
			count += hc_block_at(heap, hc_block_word(heap, &node, side),
					     &waiting[count]) &&
				 (tree->binding || is_child(heap, &waiting[count], node.address));
	}
}

static bool bind(struct hc_layout *type, struct hc_binding *binding)
{
	(void)type;
	binding->start = binding->fields[LEFTMOST];
	binding->link_bytes++;
	return true;
}

#define TREE "std::__tree<"

const struct hc_container_decoder hc_libcxx_tree = {
	.recipes = (const struct hc_recipe[]){{"std::map<", TREE, 0},
					      {"std::multimap<", TREE, 0},
					      {"std::set<", TREE, 0},
					      {"std::multiset<", TREE, 0},
					      {0}},
	.fields = {"__begin_node_", "__pair1_|__end_node_", "__pair3_|__size_"},
	.field_count = SIZE + 1,
	.link_words = IS_BLACK,
	.node_noun = "node",
	.bind = bind,
	.read = read_tree,
	.walk = walk,
	.measure = hc_nodes_measure,
};

// A node's own left and right are followed by a pointer, not by a size.
static void match(struct hc_prober *prober, const struct hc_probe_site *site)
{
	const struct hc_heap *heap = prober->heap;
	struct hc_container tree;

	if (hc_site_word(site, SIZE) - 1 >= heap->count ||
	    hc_site_read(prober, site, &hc_libcxx_tree, LEFTMOST, &tree) != HC_CONTAINER_HOLDS ||
	    !is_child(heap, &tree.block, tree.header + ROOT * site->word) ||
	    !(uint8_t)hc_block_word(heap, &tree.block, IS_BLACK) ||
	    !hc_heap_is_used(heap, hc_heap_find_start(heap, tree.fields[LEFTMOST])))
		return;
	hc_prober_claim_all(prober, &tree, tree.header, HC_NO_PATTERN, HC_PATTERN_LIBCXX_TREE_NODE);
	prober->new_abi_lead++;
}

const struct hc_probe hc_probe_libcxx_tree = {{[HC_WORD_POINTER] = 1 << LEFTMOST | 1 << ROOT,
					       [HC_WORD_NUMBER] = 1 << SIZE,
					       [HC_WORD_NONZERO] = 1 << SIZE},
					      .match = match};
