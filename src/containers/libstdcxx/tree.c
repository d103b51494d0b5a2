// std::map, std::set and their multi kinds.
//
//     Header:  red | root | leftmost | rightmost | size
//     Node:    colour | parent | left | right | value
//
// Without a type, a tree caught in the middle of an update keeps the nodes whose links still agree.
#include "containers/libstdcxx/decoders.h"

#include "containers/libstdcxx/header.h"
#include "containers/nodes.h"

#include <heapcore/util/work.h>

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
enum {
	DEEPEST = 80, // twice the logarithm of any count, and some
	POLL_EVERY = 4096
};

static enum hc_container_state read_tree(struct hc_container *tree)
{
	tree->length = tree->fields[SIZE];
	return hc_nodes_read(tree, tree->fields[PARENT], 0);
}

static bool is_child(const struct hc_heap *heap, const struct hc_allocation *node, uint64_t parent)
{
	return (uint32_t)hc_block_word(heap, node, COLOUR) <= BLACK &&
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
		for (unsigned side = RIGHT; side >= LEFT && count < DEEPEST; side--) {
			uint64_t child = hc_block_word(heap, &node, side);
			count += child && child != tree->header &&
				 hc_block_at(heap, child, &waiting[count]) &&
				 (tree->binding || is_child(heap, &waiting[count], node.address));
		}
	}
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
	    is_child(heap, &tree.block, tree.header) &&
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
