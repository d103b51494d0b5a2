// Sets by the kind of root that holds their members.
#include "analysis/sets/builders.h"

#include <heapcore/analysis/reach.h>
#include <heapcore/graph/mark.h>

static struct hc_error *build_points(struct hc_analysis *analysis, unsigned root_kinds,
				     struct hc_set *out)
{
	const hc_anchors *anchors = hc_analysis_anchors(analysis);

	if (!anchors)
		return hc_error_cancelled();
	out->members = hc_bitmap_create(analysis->heap->count);
	HC_EACH(anchor, anchors)
		if (root_kinds >> hc_anchor_kind(analysis->roots, anchor) & 1)
			hc_bit_set(out->members, anchor->target);
	return NULL;
}

static struct hc_error *build_anchored(struct hc_analysis *analysis, unsigned root_kinds,
				       struct hc_set *out)
{
	if (!hc_analysis_garbage(analysis)) // which adds roots
		return hc_error_cancelled();
	out->members = hc_mark_from(analysis->roots, root_kinds);
	return NULL;
}

static struct hc_error *drop_static(struct hc_analysis *analysis, struct hc_error *error,
				    struct hc_set *out)
{
	if (error)
		return error;
	HC_FREE uint64_t *held = hc_mark_from(analysis->roots, HC_ROOTS_STATIC);
	hc_bitmap_subtract(out->members, held, analysis->heap->count);
	return NULL;
}

#define ROOT_SET(name, result)                                                                    \
	struct hc_error *name(struct hc_analysis *analysis, const struct hc_set_request *request, \
			      struct hc_set *out)                                                 \
	{                                                                                         \
		(void)request;                                                                    \
		return result;                                                                    \
	}
#define THREAD_ROOTS (HC_ROOTS_STACK | HC_ROOTS_REGISTER)

ROOT_SET(hc_build_anchor_points, build_points(analysis, HC_ROOTS_ALL, out))
ROOT_SET(hc_build_static_points, build_points(analysis, HC_ROOTS_STATIC, out))
ROOT_SET(hc_build_stack_points, build_points(analysis, HC_ROOTS_STACK, out))
ROOT_SET(hc_build_register_points, build_points(analysis, HC_ROOTS_REGISTER, out))
ROOT_SET(hc_build_thread_only_points,
	 drop_static(analysis, build_points(analysis, THREAD_ROOTS, out), out))
ROOT_SET(hc_build_static_anchored, build_anchored(analysis, HC_ROOTS_STATIC, out))
ROOT_SET(hc_build_stack_anchored, build_anchored(analysis, HC_ROOTS_STACK, out))
ROOT_SET(hc_build_register_anchored, build_anchored(analysis, HC_ROOTS_REGISTER, out))
ROOT_SET(hc_build_thread_only_anchored,
	 drop_static(analysis, build_anchored(analysis, THREAD_ROOTS, out), out))
