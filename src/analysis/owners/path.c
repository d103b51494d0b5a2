#include <heapcore/analysis/path.h>

#include "analysis/owners/tree.h"

#include <heapcore/analysis/naming.h>
#include <heapcore/analysis/reach.h>

enum {
	KEPT_AT_EACH_END = 32
};
#define FROM_ANCHOR 0x80000000U

// For each id: the one before it, FROM_ANCHOR plus the anchor that holds it, or HC_NO_ID.
static void *build_parents(struct hc_analysis *analysis)
{
	HC_AUTO(hc_owner_tree) *owners = hc_owner_tree_probable(analysis);
	size_t count = analysis->heap->count;

	if (!owners)
		return NULL;
	const struct hc_tree *tree = &owners->tree;
	uint32_t *parents =
		memset(hc_alloc_table(count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
	for (size_t at = 1; at < tree->count; at++)
		if (tree->nodes[at] < count)
			parents[tree->nodes[at]] = tree->nodes[tree->parents[at]];
	HC_EACH(link, &owners->roots.links)
		if (parents[link->target] == count + link->owner)
			parents[link->target] = FROM_ANCHOR | link->anchor;
	return parents;
}

struct step_search {
	const struct hc_heap *heap;
	const hc_u64s *spare_words;
	struct hc_step step;
};

static void keep_best_step(void *context, const struct hc_link *links, size_t count)
{
	struct step_search *search = context;

	for (const struct hc_link *link = links; link < links + count; link++) {
		if (link->target != search->step.target ||
		    (search->step.slot && !search->step.is_weak))
			continue;
		bool is_weak = link->is_weak ||
			       hc_is_weak(search->heap, search->spare_words, link->slot, 0);
		if (!search->step.slot || !is_weak)
			search->step = (struct hc_step){link->slot, link->value, link->target,
							is_weak, link->source};
	}
}

struct hc_step hc_find_step(const struct hc_roots *roots, const hc_u64s *spare_words, hc_id from,
			    hc_id to)
{
	struct step_search search = {roots->heap, spare_words, {.target = to, .source = from}};
	HC_AUTO(hc_scanner) *scanner = hc_scanner_create(
		&(struct hc_scan_rules){roots, keep_best_step, .context = &search});

	hc_scan_ids(scanner, &from, 1);
	return search.step;
}

bool hc_analysis_path(struct hc_analysis *analysis, hc_id id, struct hc_path *out)
{
	static const struct hc_stage stage = {build_parents, hc_free_table};
	const uint32_t *parents = hc_analysis_stage(analysis, &stage);
	HC_FREE_VEC hc_u32s chain = {0};

	*out = (struct hc_path){0};
	if (!parents || parents[id] == HC_NO_ID)
		return parents;
	do {
		HC_PUSH(&chain, id);
		id = parents[id];
	} while (!(id & FROM_ANCHOR));
	const hc_u64s *spare_words = &hc_analysis_types(analysis)->spare_words;
	const struct hc_anchor *anchor = &hc_analysis_anchors(analysis)->items[id - FROM_ANCHOR];
	out->anchor = anchor;
	HC_PUSH(&out->steps,
		{anchor->slot, anchor->value, anchor->target,
		 hc_is_weak(analysis->heap, spare_words, anchor->slot, anchor->value), HC_NO_ID});
	for (size_t left = chain.count - 1; left; left--) {
		if (out->steps.count == KEPT_AT_EACH_END && left > KEPT_AT_EACH_END) {
			out->omitted_before = out->steps.count;
			out->omitted = left - KEPT_AT_EACH_END;
			left = KEPT_AT_EACH_END;
		}
		HC_PUSH(&out->steps, hc_find_step(analysis->roots, spare_words, chain.items[left],
						  chain.items[left - 1]));
	}
	return true;
}
