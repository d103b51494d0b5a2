#include "analysis/sets/builders.h"

#include <heapcore/analysis/reach.h>

#include <inttypes.h>

void hc_set_deinit(struct hc_set *set)
{
	free(set->members);
	free(set->order.items);
	free(set->areas.items);
}

bool hc_set_next(const struct hc_heap *heap, const struct hc_set *set, size_t *position, hc_id *id)
{
	if (!set->order.count) {
		*id = hc_bitmap_next(set->members, *position, heap->count);
		*position = *id + 1;
		return *id < heap->count;
	}
	while (*position < set->order.count) {
		*id = set->order.items[(*position)++];
		if (hc_bit_test(set->members, *id))
			return true;
	}
	return false;
}

static void *create_derived(struct hc_analysis *analysis)
{
	return hc_bitmap_create(analysis->heap->count);
}

uint64_t *hc_analysis_derived(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {create_derived, free};

	return hc_analysis_stage(analysis, &stage);
}

// Adds a bitmap that a stage gave, or NULL if it was cancelled.
static struct hc_error *add(const struct hc_analysis *analysis, const uint64_t *members,
			    struct hc_set *out)
{
	if (!members)
		return hc_error_cancelled();
	if (!out->members)
		out->members = hc_bitmap_create(analysis->heap->count);
	hc_bitmap_unite(out->members, members, analysis->heap->count);
	return NULL;
}

#define PLAIN_SET(name, members)                                                               \
	static struct hc_error *name(struct hc_analysis *analysis,                             \
				     const struct hc_set_request *request, struct hc_set *out) \
	{                                                                                      \
		(void)request;                                                                 \
		return add(analysis, members, out);                                            \
	}

PLAIN_SET(build_used, analysis->heap->used)
PLAIN_SET(build_free, analysis->heap->free)
PLAIN_SET(build_thread_cached, analysis->heap->thread_cached)
PLAIN_SET(build_derived, hc_analysis_derived(analysis))
PLAIN_SET(build_anchored, hc_analysis_anchored(analysis))
PLAIN_SET(build_garbage, hc_analysis_garbage(analysis))
PLAIN_SET(build_leaked, hc_analysis_leaked(analysis))
PLAIN_SET(build_unreferenced, hc_analysis_unreferenced(analysis))
PLAIN_SET(build_doubtful_anchored,
	  hc_analysis_doubts(analysis) ? hc_analysis_doubts(analysis)->anchored : NULL)
PLAIN_SET(build_doubtful_leaked,
	  hc_analysis_doubts(analysis) ? hc_analysis_doubts(analysis)->leaked : NULL)

static struct hc_error *build_allocations(struct hc_analysis *analysis,
					  const struct hc_set_request *request, struct hc_set *out)
{
	struct hc_error *error = build_used(analysis, request, out);

	return error ? error : build_free(analysis, request, out);
}

static struct hc_error *build_doubtful(struct hc_analysis *analysis,
				       const struct hc_set_request *request, struct hc_set *out)
{
	struct hc_error *error = build_doubtful_anchored(analysis, request, out);

	return error ? error : build_doubtful_leaked(analysis, request, out);
}

static const struct hc_set_kind kinds[] = {
	{"allocations", "", "all that are used or free", NULL, build_allocations},
	{"used", "", "returned by malloc, and not freed", NULL, build_used},
	{"free", "", "in a bin, a fast bin or a thread's cache, or an arena's top", NULL,
	 build_free},
	{"threadcached", "", "free, in a thread's cache", NULL, build_thread_cached},
	{"anchored", "", "used, and reachable from a root", NULL, build_anchored},
	{"garbage", "", "anchored, but Python's or Ruby's collector will free it", NULL,
	 build_garbage},
	{"leaked", "", "used, and reachable from no root", NULL, build_leaked},
	{"unreferenced", "", "leaked, and no other leaked allocation points into it", NULL,
	 build_unreferenced},
	{"doubtfulanchored", "", "anchored, but every path to it has a weak edge", NULL,
	 build_doubtful_anchored},
	{"doubtfulleaked", "", "leaked, but a disguised pointer may hold it", NULL,
	 build_doubtful_leaked},
	{"doubtful", "", "doubtfulanchored and doubtfulleaked", NULL, build_doubtful},
	{"anchorpoints", "", "a root points into it", NULL, hc_build_anchor_points},
	{"staticanchorpoints", "", "a root other than a stack or register does", NULL,
	 hc_build_static_points},
	{"stackanchorpoints", "", "a live stack does", NULL, hc_build_stack_points},
	{"registeranchorpoints", "", "a register does", NULL, hc_build_register_points},
	{"threadonlyanchorpoints", "", "a stack or register does, and it is not staticanchored",
	 NULL, hc_build_thread_only_points},
	{"staticanchored", "", "reachable from a root other than a stack or register", NULL,
	 hc_build_static_anchored},
	{"stackanchored", "", "reachable from a live stack", NULL, hc_build_stack_anchored},
	{"registeranchored", "", "reachable from a register", NULL, hc_build_register_anchored},
	{"threadonlyanchored", "", "reachable from stacks and registers alone", NULL,
	 hc_build_thread_only_anchored},
	{"allocation", "ADDR", "the one that holds the address", NULL, hc_build_allocation},
	{"incoming", "ADDR", "used, and points into that allocation", NULL, hc_build_incoming},
	{"exactincoming", "ADDR", "used, and points at its start", NULL, hc_build_exact_incoming},
	{"outgoing", "ADDR", "used, and that allocation points into it", NULL, hc_build_outgoing},
	{"freeoutgoing", "ADDR", "free, and that allocation points into it", NULL,
	 hc_build_free_outgoing},
	{"retained", "ADDR", "that one, and all that only it keeps", NULL, hc_build_retained},
	{"chain", "ADDR OFFSET", "the list that goes on through the link at the offset", NULL,
	 hc_build_chain},
	{"reversechain", "ADDR OFFSET TO", "the list backwards; each link points at offset TO",
	 NULL, hc_build_reverse_chain},
	{"derived", "", "what /setOperation has put aside", NULL, build_derived},
	{"pointers", "ADDR", "the aligned words, anywhere, that equal the address", "pointers",
	 hc_build_pointers},
	{"arenas", "", "malloc's arenas", "arenas", hc_build_arenas},
	{"stacks", "", "the stacks of threads, live and finished", "stacks", hc_build_stacks},
	{"modules", "", "the executable and its libraries", "modules", hc_build_modules},
	{"writable", "", "ranges that can be written", "writable ranges", hc_build_writable},
	{"readonly", "", "ranges that can only be read", "read-only ranges", hc_build_read_only},
	{"rxonly", "", "ranges that can be executed, but not written", "rx-only ranges",
	 hc_build_executable},
	{"inaccessible", "", "ranges that allow nothing, such as guards", "inaccessible ranges",
	 hc_build_inaccessible},
};

const struct hc_set_kind *hc_set_kind_at(size_t index)
{
	return index < HC_LENGTH(kinds) ? &kinds[index] : NULL;
}
