// std::map, std::set and their multi kinds. The root's parent is the header's link to it.
//
//     Header:  leftmost | root | size
//     Node:    left | right | parent | one byte: is black | value
#include "containers/libcxx/decoders.h"

#include "containers/nodes.h"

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

static const struct hc_tree_shape shape = {PARENT, LEFT, RIGHT, IS_BLACK, UINT8_MAX};

static enum hc_container_state read_tree(struct hc_container *tree)
{
	tree->length = tree->fields[SIZE];
	return hc_nodes_read(tree, tree->fields[ROOT], 0);
}

static void walk(const struct hc_container *tree, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	if (state == HC_CONTAINER_HOLDS)
		hc_nodes_walk_tree(tree, &shape, visitor);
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
	    !hc_nodes_is_child(heap, &shape, &tree.block, tree.header + ROOT * site->word) ||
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
