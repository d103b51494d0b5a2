#include <heapcore/analysis/reach.h>

#include "analysis/reach/garbage.h"

#include <heapcore/analysis/absent.h>
#include <heapcore/runtime/runtime.h>
#include <heapcore/util/work.h>

struct kept_marks {
	struct hc_marks marks; // all zeros at first
	bool had_weak_slots;
	uint64_t *garbage; // NULL until it is known
};

static void *build_kept_marks(struct hc_analysis *analysis)
{
	(void)analysis;
	return HC_NEW(struct kept_marks);
}

static void destroy_kept_marks(void *kept)
{
	hc_marks_deinit(&((struct kept_marks *)kept)->marks);
	free(((struct kept_marks *)kept)->garbage);
	free(kept);
}

static struct kept_marks *kept_marks_of(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_kept_marks, destroy_kept_marks};

	return hc_analysis_stage(analysis, &stage);
}

const struct hc_marks *hc_analysis_mark(struct hc_analysis *analysis,
					const struct hc_weak_slots *weak)
{
	struct kept_marks *kept = kept_marks_of(analysis);

	if (!kept || (kept->marks.surely_reached && !kept->had_weak_slots && !weak->slots.count))
		return kept ? &kept->marks : NULL;
	struct hc_marks marks =
		hc_mark(analysis->roots, &(struct hc_mark_rules){HC_ROOTS_ALL, .weak = weak});
	if (!kept->garbage && hc_runtime_first(analysis->heap) && !hc_cancelled())
		kept->garbage = hc_anchor_garbage(analysis->roots, &marks);
	// Others may hold the earlier `reached`, which is the same.
	if (!hc_cancelled()) {
		kept->marks.reached = kept->marks.reached ?: HC_TAKE(marks.reached);
		kept->marks.passed = kept->marks.passed ?: HC_TAKE(marks.passed);
		free(kept->marks.surely_reached);
		kept->marks.surely_reached = HC_TAKE(marks.surely_reached);
		kept->had_weak_slots = weak->slots.count;
	}
	hc_marks_deinit(&marks);
	return hc_cancelled() ? NULL : &kept->marks;
}

void hc_analysis_set_anchored(struct hc_analysis *analysis, const uint64_t *anchored)
{
	struct kept_marks *kept = kept_marks_of(analysis);

	if (kept && !kept->marks.reached)
		kept->marks.reached = hc_bitmap_copy(anchored, analysis->heap->count);
}

const uint64_t *hc_analysis_anchored(struct hc_analysis *analysis)
{
	const struct kept_marks *kept = kept_marks_of(analysis);

	if (kept && !kept->marks.reached)
		hc_analysis_mark(analysis, &(struct hc_weak_slots){0});
	return kept ? kept->marks.reached : NULL;
}

// Without a runtime there is none, and nothing need be marked.
const uint64_t *hc_analysis_garbage(struct hc_analysis *analysis)
{
	struct kept_marks *kept = kept_marks_of(analysis);

	if (kept && !kept->garbage && hc_runtime_first(analysis->heap))
		hc_analysis_mark(analysis, &(struct hc_weak_slots){0});
	else if (kept && !kept->garbage)
		kept->garbage = hc_bitmap_create(analysis->heap->count);
	return kept ? kept->garbage : NULL;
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
	if (!hc_analysis_garbage(analysis)) // which adds roots
		return NULL;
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
