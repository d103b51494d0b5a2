// What one allocation dominates.
#include <heapcore/analysis/ownership.h>

#include "analysis/owners/tree.h"

#include <heapcore/analysis/owning.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/graph/dominators.h>
#include <heapcore/util/work.h>

static void mark_dominated(const struct hc_tree *tree, hc_id id, uint64_t *members)
{
	HC_FREE uint64_t *by_position = hc_bitmap_create(tree->count);

	for (size_t at = 1; at < tree->count; at++) {
		if (tree->nodes[at] != id && !hc_bit_test(by_position, tree->parents[at]))
			continue;
		hc_bit_set(by_position, at);
		hc_bit_set(members, tree->nodes[at]);
	}
}

// No root leads to a leaked allocation, so it and the other lost blocks stand in for the roots.
static struct hc_tree dominate_leaked(const struct hc_naming *naming, const uint64_t *leaked,
				      hc_id id)
{
	struct hc_edges *edges = hc_owning_edges_among(naming, leaked);
	HC_FREE_VEC hc_holds holds = {0};
	HC_FREE_VEC hc_u32s pending = {0};

	if (!edges)
		return (struct hc_tree){0};
	HC_FREE uint64_t *below = hc_bitmap_create(edges->count);
	hc_bit_set(below, id);
	HC_PUSH(&pending, id);
	hc_edges_flood(edges, false, &pending, below);
	HC_EACH_BIT(other, leaked, edges->count)
		if (other == id || !hc_bit_test(below, other))
			HC_PUSH(&holds, {0, other, 0});
	hc_drop_outranked(edges, &holds);
	if (hc_cancelled())
		holds.count = 0;
	return hc_dominators_find(edges, &holds);
}

static void *build_strict_tree(struct hc_analysis *analysis)
{
	return hc_owner_tree_strict(analysis);
}

static void destroy_tree(void *tree)
{
	hc_owner_tree_destroy(tree);
}

uint64_t *hc_analysis_retained(struct hc_analysis *analysis, hc_id id)
{
	static const struct hc_stage stage = {build_strict_tree, destroy_tree};
	const uint64_t *leaked = hc_analysis_leaked(analysis);
	const struct hc_naming *naming = hc_analysis_types(analysis);
	HC_FREE uint64_t *members = hc_bitmap_create(analysis->heap->count);

	if (leaked && naming && hc_bit_test(leaked, id)) {
		struct hc_tree tree = dominate_leaked(naming, leaked, id);
		if (!hc_cancelled())
			mark_dominated(&tree, id, members);
		hc_tree_deinit(&tree);
	} else {
		const struct hc_owner_tree *strict = hc_analysis_stage(analysis, &stage);
		if (strict)
			mark_dominated(&strict->tree, id, members);
	}
	return hc_cancelled() ? NULL : HC_TAKE(members);
}
