#include <heapcore/analysis/reach.h>

#include <heapcore/analysis/naming.h>
#include <heapcore/analysis/outside.h>
#include <heapcore/graph/mark.h>
#include <heapcore/util/work.h>

static void *build_anchored(struct hc_analysis *analysis)
{
	return hc_mark(analysis->roots, &(struct hc_mark_rules){.root_kinds = HC_ROOTS_ALL});
}

const uint64_t *hc_analysis_anchored(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_anchored, free};

	return hc_analysis_stage(analysis, &stage);
}

static void *build_leaked(struct hc_analysis *analysis)
{
	const struct hc_heap *heap = analysis->heap;
	const uint64_t *anchored = hc_analysis_anchored(analysis);

	if (!anchored)
		return NULL;
	uint64_t *leaked = hc_bitmap_copy(heap->used, heap->count);
	hc_bitmap_subtract(leaked, anchored, heap->count);
	if (hc_bitmap_next(leaked, 0, heap->count) < heap->count)
		hc_note_absent_memory(analysis);
	return leaked;
}

const uint64_t *hc_analysis_leaked(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_leaked, free};

	return hc_analysis_stage(analysis, &stage);
}

struct narrowing {
	const struct hc_roots *roots;
	const uint64_t *leaked;
	uint64_t *unreferenced;
};

static void drop_targets(void *context, const struct hc_link *links, size_t count)
{
	struct narrowing *narrowing = context;

	for (size_t i = 0; i < count; i++)
		if (links[i].target != links[i].source)
			hc_bit_clear_shared(narrowing->unreferenced, links[i].target);
}

static void narrow_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct narrowing *narrowing = context;

	(void)worker;
	hc_scan_links(narrowing->roots, narrowing->leaked, from, to, drop_targets, narrowing);
}

static void *build_unreferenced(struct hc_analysis *analysis)
{
	struct narrowing narrowing = {analysis->roots, hc_analysis_leaked(analysis), NULL};

	if (!narrowing.leaked)
		return NULL;
	narrowing.unreferenced = hc_bitmap_copy(narrowing.leaked, analysis->heap->count);
	hc_heap_parallel(analysis->heap, "reading leaked allocations", narrow_block, &narrowing);
	return narrowing.unreferenced;
}

const uint64_t *hc_analysis_unreferenced(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_unreferenced, free};

	return hc_analysis_stage(analysis, &stage);
}

static void *build_anchors(struct hc_analysis *analysis)
{
	hc_anchors *anchors = HC_NEW(hc_anchors);

	hc_anchors_find(analysis->roots, analysis->heap->used, anchors);
	return anchors;
}

static void destroy_anchors(void *anchors)
{
	free(((hc_anchors *)anchors)->items);
	free(anchors);
}

const hc_anchors *hc_analysis_anchors(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_anchors, destroy_anchors};

	return hc_analysis_stage(analysis, &stage);
}

static void weigh(const void *context, const struct hc_link *links, size_t count, bool *weak)
{
	const struct hc_types *types = context;

	hc_weigh_links(types->roots->heap, &types->idle_words, links, count, weak);
}

struct hc_edges *hc_analysis_edges_among(struct hc_analysis *analysis, const uint64_t *members)
{
	const struct hc_naming *naming = hc_analysis_naming(analysis);
	HC_AUTO(hc_edges) *edges =
		naming ? hc_edges_create(analysis->roots,
					 &(struct hc_edge_rules){members, weigh, naming->types})
		       : NULL;

	return hc_cancelled() ? NULL : HC_TAKE(edges);
}

static void *build_edges(struct hc_analysis *analysis)
{
	return hc_analysis_edges_among(analysis, analysis->heap->used);
}

static void destroy_edges(void *edges)
{
	hc_edges_destroy(edges);
}

const struct hc_edges *hc_analysis_edges(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_edges, destroy_edges};

	return hc_analysis_stage(analysis, &stage);
}
