// The probable tree grows in two rounds: over the references that may own, and then over stale ones
// to whatever is left.
#include "analysis/owners/tree.h"

#include "analysis/owners/borders.h"
#include "analysis/owners/size_classes.h"

#include <heapcore/analysis/naming.h>
#include <heapcore/analysis/owning.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/graph/dominators.h>
#include <heapcore/util/work.h>

#include <pthread.h>

static int by_cost(const void *left, const void *right)
{
	const struct hc_root_link *a = left, *b = right;

	if (a->cost != b->cost)
		return HC_COMPARE(a->cost, b->cost);
	return a->owner != b->owner ? HC_COMPARE(a->owner, b->owner)
				    : HC_COMPARE(a->anchor, b->anchor);
}

static void offer_roots(struct hc_cheapest *search, const struct hc_root_owners *roots, bool stale)
{
	HC_FREE_VEC HC_VEC(struct hc_root_link) links = {0};

	HC_EACH(link, &roots->links)
		if ((link->rank == HC_WEAKEST_RANK) == stale &&
		    (link == roots->links.items || link[-1].target != link->target))
			HC_PUSH(&links, *link);
	HC_SORT(&links, by_cost);
	HC_EACH(link, &links)
		hc_cheapest_offer(search, link->owner + 1, link->target, link->cost);
}

struct stale_search {
	const struct hc_roots *roots;
	const uint64_t *sources, *targets;
	pthread_mutex_t lock;
	hc_u64s found; // each a source's id above a target's
};

static void keep_stale_links(void *context, const struct hc_link *links, size_t count)
{
	struct stale_search *search = context;

	for (const struct hc_link *link = links; link < links + count; link++) {
		if (!hc_bit_test(search->targets, link->target))
			continue;
		pthread_mutex_lock(&search->lock);
		HC_PUSH(&search->found, (uint64_t)link->source << 32 | link->target);
		pthread_mutex_unlock(&search->lock);
	}
}

static void search_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct stale_search *search = context;

	(void)worker;
	hc_scan_links(search->roots, search->sources, from, to, keep_stale_links, search);
}

static void offer_stale_links(struct hc_cheapest *search, struct hc_evidence *evidence,
			      const uint64_t *unreached)
{
	const struct hc_heap *heap = evidence->naming->heap;
	struct stale_search stale = {evidence->naming->roots, evidence->has_stale, unreached,
				     .lock = PTHREAD_MUTEX_INITIALIZER};
	HC_FREE uint64_t *sources = hc_bitmap_create(heap->count);

	hc_bitmap_intersect(evidence->stale_targets, unreached, heap->count);
	hc_bitmap_intersect(evidence->has_stale, search->reached, heap->count);
	if (hc_bitmap_count(evidence->stale_targets, heap->count))
		hc_heap_parallel(heap, "following stale words", search_block, &stale);
	HC_SORT(&stale.found, hc_compare_u64);
	HC_EACH(link, &stale.found)
		hc_bit_set(sources, *link >> 32);
	for (size_t at = 1; stale.found.count && at < search->tree.count; at++) {
		uint64_t id = search->tree.nodes[at];
		if (id >= heap->count || !hc_bit_test(sources, id))
			continue;
		for (size_t i = id ? HC_COUNT_UP_TO(&stale.found, (id << 32) - 1) : 0;
		     i < stale.found.count && stale.found.items[i] >> 32 == id; i++)
			hc_cheapest_offer(search, at, (hc_id)stale.found.items[i],
					  hc_evidence_tariff(evidence).costs[HC_LINK_STALE]);
	}
	free(stale.found.items);
}

static bool has_new_offers(const struct hc_cheapest *search)
{
	for (unsigned cost = 0; cost <= HC_DEAREST_PATH; cost++)
		HC_EACH(offer, &search->offers[cost])
			if (!hc_bit_test(search->reached, offer->target))
				return true;
	return false;
}

static void add_the_rest(struct hc_cheapest *search, struct hc_evidence *evidence,
			 const struct hc_root_owners *roots)
{
	const struct hc_heap *heap = evidence->naming->heap;
	HC_FREE uint64_t *unreached = hc_bitmap_copy(heap->used, heap->count);
	struct hc_tariff tariff = hc_evidence_tariff(evidence);

	hc_bitmap_subtract(unreached, search->reached, heap->count);
	offer_roots(search, roots, true);
	offer_stale_links(search, evidence, unreached);
	if (!has_new_offers(search))
		return;
	HC_AUTO(hc_edges) *edges = hc_evidence_edges_among(evidence, unreached);
	hc_cheapest_grow(search, edges, &tariff);
}

struct hc_owner_tree *hc_owner_tree_probable(struct hc_analysis *analysis)
{
	const struct hc_naming *naming = hc_analysis_types(analysis);
	struct hc_cheapest search;

	if (!naming || !hc_analysis_anchors(analysis))
		return NULL;
	HC_AUTO(hc_owner_tree) *result = HC_NEW(struct hc_owner_tree);
	HC_AUTO(hc_evidence) *evidence = hc_evidence_create(naming);
	struct hc_edges *edges = hc_evidence_edges(evidence);
	struct hc_tariff tariff = hc_evidence_tariff(evidence);

	result->naming = naming;
	result->roots = hc_root_owners_find(analysis, naming, evidence->pointed_at, evidence);
	hc_cheapest_init(&search, analysis->heap->count, result->roots.list.count);
	offer_roots(&search, &result->roots, false);
	hc_cheapest_grow(&search, edges, &tariff);
	result->borders = hc_find_borders(analysis->heap, &search, edges);
	hc_edges_destroy(edges);
	if (!hc_cancelled())
		add_the_rest(&search, evidence, &result->roots);
	result->tree = search.tree;
	search.tree = (struct hc_tree){0};
	result->members = HC_TAKE(search.reached);
	result->large_fields = evidence->large_fields;
	evidence->large_fields = (struct hc_map){0};
	result->has_other_edges = HC_TAKE(search.has_other_edges);
	hc_bitmap_intersect(result->borders, result->has_other_edges, analysis->heap->count);
	result->size_classes = HC_TAKE(evidence->size_classes);
	hc_cheapest_deinit(&search);
	if (hc_cancelled())
		return NULL;
	hc_analysis_set_anchored(analysis, result->members);
	return HC_TAKE(result);
}

static uint64_t *find_pointed_at(const struct hc_edges *edges)
{
	uint64_t *pointed_at = hc_bitmap_create(edges->count);

	for (size_t id = 0; id < edges->count; id++) {
		struct hc_edge_list list = hc_edges_from(edges, id);
		HC_EACH(edge, &list)
			if (*edge < HC_WEAK)
				hc_bit_set(pointed_at, *edge);
	}
	return pointed_at;
}

struct hc_owner_tree *hc_owner_tree_strict(struct hc_analysis *analysis)
{
	const struct hc_naming *naming = hc_analysis_types(analysis);
	const uint64_t *anchored = hc_analysis_anchored(analysis);
	struct hc_edges *edges = naming && anchored && hc_analysis_anchors(analysis)
					 ? hc_owning_edges_among(naming, anchored)
					 : NULL;
	HC_FREE_VEC hc_holds holds = {0};

	if (!edges)
		return NULL;
	HC_AUTO(hc_owner_tree) *result = HC_NEW(struct hc_owner_tree);
	HC_FREE uint64_t *pointed_at = find_pointed_at(edges);
	result->naming = naming;
	HC_FREE uint64_t *sample = hc_sample_blocks(analysis->heap);
	result->large_fields = hc_find_large_fields(analysis->roots, sample);
	result->size_classes = hc_size_classes_create(analysis->heap);
	result->members = hc_bitmap_copy(anchored, edges->count);
	result->roots = hc_root_owners_find(analysis, naming, pointed_at, NULL);
	HC_EACH(link, &result->roots.links)
		HC_PUSH(&holds, {link->owner, link->target, link->rank});
	hc_drop_outranked(edges, &holds);
	if (hc_cancelled())
		holds.count = 0;
	result->tree = hc_dominators_find(edges, &holds);
	return hc_cancelled() ? NULL : HC_TAKE(result);
}

void hc_owner_tree_destroy(struct hc_owner_tree *tree)
{
	if (!tree)
		return;
	hc_root_owners_deinit(&tree->roots);
	hc_tree_deinit(&tree->tree);
	free(tree->members);
	hc_map_deinit(&tree->large_fields);
	free(tree->has_other_edges);
	free(tree->borders);
	hc_free_table(tree->size_classes);
	free(tree);
}
