// std::map, std::set and their multi kinds.
//
//     Header:  red | root | leftmost | rightmost | size
//     Node:    colour | parent | left | right | value
#include "containers/libstdcxx/decoders.h"

#include "containers/libstdcxx/header.h"
#include "containers/nodes.h"

enum {
	COLOUR,
	PARENT,
	LEFT,
	RIGHT,
	SIZE
};
enum {
	RED,
	BLACK
};

static const struct hc_tree_shape shape = {PARENT, LEFT, RIGHT, COLOUR, UINT32_MAX};

static enum hc_container_state read_tree(struct hc_container *tree)
{
	tree->length = tree->fields[SIZE];
	return hc_nodes_read(tree, tree->fields[PARENT], 0);
}

static void walk(const struct hc_container *tree, enum hc_container_state state,
		 struct hc_container_visitor *visitor)
{
	if (state == HC_CONTAINER_HOLDS)
		hc_nodes_walk_tree(tree, &shape, visitor);
}

#define TREE "std::_Rb_tree<"

const struct hc_container_decoder hc_std_tree = {
	.recipes = (const struct hc_recipe[]){{"std::map<", TREE, 1},
					      {"std::multimap<", TREE, 1},
					      {"std::set<", TREE, 1},
					      {"std::multiset<", TREE, 1},
					      {0}},
	.fields = {"", "_M_parent", "", "", "_M_node_count"},
	.field_count = SIZE + 1,
	.link_words = SIZE,
	.node_noun = "node",
	.bind = hc_std_bind,
	.read = read_tree,
	.walk = walk,
	.measure = hc_nodes_measure,
};

// The site is the header's link to the root.
static void match(struct hc_prober *prober, const struct hc_probe_site *site)
{
	const struct hc_heap *heap = prober->heap;
	struct hc_container tree;

	if (hc_site_word(site, SIZE - PARENT) - 1 < heap->count && site->before >= site->word &&
	    (uint32_t)hc_site_word(site, COLOUR - PARENT) == RED &&
	    hc_site_read(prober, site, &hc_std_tree, PARENT, &tree) == HC_CONTAINER_HOLDS &&
	    hc_nodes_is_child(heap, &shape, &tree.block, tree.header) &&
	    (uint32_t)hc_block_word(heap, &tree.block, COLOUR) == BLACK &&
	    hc_heap_is_used(heap, hc_heap_find_start(heap, tree.fields[LEFT])) &&
	    hc_heap_is_used(heap, hc_heap_find_start(heap, tree.fields[RIGHT])))
		hc_prober_claim_all(prober, &tree, tree.header, HC_NO_PATTERN,
				    HC_PATTERN_TREE_NODE);
}

const struct hc_probe hc_probe_tree = {
	{[HC_WORD_POINTER] = 1 | 1 << (LEFT - PARENT) | 1 << (RIGHT - PARENT),
	 [HC_WORD_NUMBER] = 1 << (SIZE - PARENT),
	 [HC_WORD_NONZERO] = 1 << (SIZE - PARENT)},
	.match = match};
