// std::map, std::set and their multi kinds.
//     Header: red | root | leftmost | rightmost | size.  Node: colour | parent | left | right |
//     value.
// A tree caught in the middle of an update keeps the nodes whose links still agree.
#include "naming/shape.h"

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
	DEEPEST = 80 // twice the logarithm of any count, and some
};

static bool is_child(const struct hc_heap *heap, uint64_t address, uint64_t parent,
		     struct hc_allocation *node)
{
	return hc_heap_used_at(heap, address, node) && node->size > SIZE * heap->mem->word &&
	       (uint32_t)hc_block_word(heap, node, COLOUR) <= BLACK &&
	       hc_block_word(heap, node, PARENT) == parent;
}

static void claim_nodes(struct hc_finder *finder, uint64_t header, const struct hc_allocation *root)
{
	struct hc_allocation waiting[DEEPEST];
	unsigned count = 1;

	for (waiting[0] = *root; count;) {
		struct hc_allocation node = waiting[--count];
		if (!hc_finder_claim(finder, HC_SHAPE_tree_node, header, node.id))
			continue;
		for (unsigned side = LEFT; side <= RIGHT && count < DEEPEST; side++) {
			uint64_t child = hc_block_word(finder->heap, &node, side);
			count += child && child != header &&
				 is_child(finder->heap, child, node.address, &waiting[count]);
		}
	}
}

// The site is the header's link to the root.
static void match(struct hc_finder *finder, const struct hc_site *site)
{
	const struct hc_heap *heap = finder->heap;
	uint64_t header = site->address - site->word, size = hc_site_word(site, SIZE - PARENT);
	struct hc_allocation root, first, last;

	if (size - 1 >= heap->count || site->before < site->word ||
	    (uint32_t)hc_site_word(site, COLOUR - PARENT) != RED ||
	    !hc_site_word(site, LEFT - PARENT) || !hc_site_word(site, RIGHT - PARENT) ||
	    !is_child(heap, site->value, header, &root))
		return;
	if ((uint32_t)hc_block_word(heap, &root, COLOUR) == BLACK &&
	    hc_heap_used_at(heap, hc_site_word(site, LEFT - PARENT), &first) &&
	    hc_heap_used_at(heap, hc_site_word(site, RIGHT - PARENT), &last))
		claim_nodes(finder, header, &root);
}

static bool use(const struct hc_heap *heap, uint64_t header, const struct hc_allocation *block,
		struct hc_use *out)
{
	(void)block;
	hc_header_read(heap, header + SIZE * heap->mem->word, &out->elements, 1);
	return true;
}

const struct hc_shape hc_shape_tree_node = {
	.pattern.name = "%MapOrSetNode",
	.pattern.is_node = true,
	.pattern.owning_words = 1 << LEFT | 1 << RIGHT,
	.pattern.container = "std::map or set",
	.is_verified = true,
	.pattern.entry = PARENT,
	.link_words = SIZE,
	.next = HC_NEXT_POINTER,
	.match = match,
	.use = use,
};
