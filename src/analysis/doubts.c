// Allocations whose verdict rests on a word that may not mean what it seems.
#include <heapcore/analysis/reach.h>

#include <heapcore/analysis/naming.h>
#include <heapcore/graph/mark.h>

static void destroy_doubts(void *result)
{
	struct hc_doubts *doubts = result;

	free(doubts->anchored);
	free(doubts->leaked);
	free(doubts->tagged);
	free(doubts);
}

static void spread(const struct hc_edges *edges, uint64_t *reached)
{
	HC_FREE_VEC hc_u32s pending = {0};

	HC_EACH_BIT(id, reached, edges->count)
		HC_PUSH(&pending, id);
	hc_edges_flood(edges, false, &pending, reached);
}

static void *build_doubts(struct hc_analysis *analysis)
{
	const uint64_t *anchored = hc_analysis_anchored(analysis),
		       *leaked = hc_analysis_leaked(analysis);
	const struct hc_naming *naming = hc_analysis_naming(analysis);
	size_t count = analysis->heap->count;

	if (!anchored || !leaked || !naming)
		return NULL;
	struct hc_doubts *doubts = HC_NEW(struct hc_doubts);
	*doubts = (struct hc_doubts){hc_bitmap_copy(anchored, count), hc_bitmap_create(count),
				     hc_bitmap_create(count)};
	struct hc_mark_rules strong_only = {.root_kinds = HC_ROOTS_ALL,
					    .idle_words = &naming->types->idle_words};
	HC_FREE uint64_t *sure = hc_mark(analysis->roots, &strong_only);
	hc_bitmap_subtract(doubts->anchored, sure, count);

	hc_find_disguised(analysis->roots, anchored, leaked, doubts->tagged, doubts->leaked);
	hc_bitmap_unite(doubts->leaked, doubts->tagged, count);
	HC_AUTO(hc_edges) *edges = hc_bitmap_count(doubts->leaked, count)
					   ? hc_analysis_edges_among(analysis, leaked)
					   : NULL;
	if (edges) {
		spread(edges, doubts->leaked);
		spread(edges, doubts->tagged);
	}
	return doubts;
}

const struct hc_doubts *hc_analysis_doubts(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_doubts, destroy_doubts};

	return hc_analysis_stage(analysis, &stage);
}

const char *hc_doubt_reason(const struct hc_doubts *doubts, hc_id id)
{
	if (hc_bit_test(doubts->anchored, id))
		return "held only by words that look stale";
	if (hc_bit_test(doubts->tagged, id))
		return "may be held by a pointer with high tag bits";
	return hc_bit_test(doubts->leaked, id) ? "may be held by a pointer at an unaligned offset"
					       : NULL;
}
