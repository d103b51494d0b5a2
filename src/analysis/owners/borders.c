#include "analysis/owners/borders.h"

struct marking {
	const struct hc_cheapest *search;
	const struct hc_edges *edges;
	uint64_t *elsewhere, *borders;
};

// The blocks outside the part of one root: that of the middle position, since a root that holds
// most of them is likely to hold that one. Any other choice would only be slower.
static uint64_t *find_elsewhere(const struct hc_heap *heap, const struct hc_cheapest *search)
{
	const struct hc_tree *tree = &search->tree;
	uint64_t *elsewhere = hc_bitmap_copy(heap->used, heap->count);
	HC_FREE uint64_t *inside = hc_bitmap_create(tree->count); // by position
	size_t root = tree->count / 2;

	hc_bitmap_subtract(elsewhere, search->reached, heap->count);
	while (tree->parents[root])
		root = tree->parents[root];
	hc_bit_set(inside, root);
	for (size_t at = 1; at < tree->count; at++) {
		if (tree->nodes[at] >= heap->count)
			continue;
		if (hc_bit_test(inside, tree->parents[at]))
			hc_bit_set(inside, at);
		else
			hc_bit_set(elsewhere, tree->nodes[at]);
	}
	return elsewhere;
}

static void mark_block(void *context, size_t from, size_t to, unsigned worker)
{
	const struct marking *marking = context;
	const uint64_t *sources = marking->search->has_other_edges;

	(void)worker;
	for (size_t id = hc_bitmap_next(sources, from, to); id < to;
	     id = hc_bitmap_next(sources, id + 1, to)) {
		struct hc_edge_list list = hc_edges_from(marking->edges, id);
		HC_EACH(edge, &list)
			if (hc_bit_test(marking->elsewhere, *edge & marking->edges->id_mask))
				hc_bit_set(marking->borders, id);
	}
}

uint64_t *hc_find_borders(const struct hc_heap *heap, const struct hc_cheapest *search,
			  const struct hc_edges *edges)
{
	HC_FREE uint64_t *elsewhere = find_elsewhere(heap, search);
	struct marking marking = {search, edges, elsewhere, hc_bitmap_copy(elsewhere, heap->count)};

	hc_heap_parallel(heap, "finding what is shared", mark_block, &marking);
	return marking.borders;
}
