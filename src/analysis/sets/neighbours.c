// Sets that start from one allocation.
#include "analysis/sets/builders.h"
#include "analysis/sets/links.h"

#include <heapcore/analysis/ownership.h>
#include <heapcore/util/work.h>

#include <inttypes.h>

// Finds the allocation that the request names, and leaves the set empty.
struct hc_error *hc_allocation_at(struct hc_analysis *analysis, uint64_t address, hc_id *out)
{
	*out = hc_heap_find(analysis->heap, address);
	if (hc_heap_is_used(analysis->heap, *out) || hc_heap_is_free(analysis->heap, *out))
		return NULL;
	return hc_error_new("no allocation holds 0x%" PRIx64 "; 'describe %" PRIx64
			    "' says what is there",
			    address, address);
}

static struct hc_error *begin(struct hc_analysis *analysis, const struct hc_set_request *request,
			      struct hc_set *out, hc_id *id, struct hc_link_filter *filter)
{
	struct hc_error *error = hc_allocation_at(analysis, request->arguments[0], id);

	out->members = hc_bitmap_create(analysis->heap->count);
	if (!hc_link_filter_init(filter, analysis, request->skips) && !error)
		return hc_error_cancelled();
	return error;
}

struct hc_error *hc_build_allocation(struct hc_analysis *analysis,
				     const struct hc_set_request *request, struct hc_set *out)
{
	struct hc_link_filter unused;
	hc_id id;
	struct hc_error *error = begin(analysis, request, out, &id, &unused);

	if (!error)
		hc_bit_set(out->members, id);
	return error;
}

static void add_source(void *members, hc_id source, const hc_u32s *targets)
{
	(void)targets;
	hc_bit_set(members, source);
}

static struct hc_error *build_sources(struct hc_analysis *analysis,
				      const struct hc_set_request *request, uint64_t target_offset,
				      struct hc_set *out)
{
	HC_FREE uint64_t *target = hc_bitmap_create(analysis->heap->count);
	struct hc_link_filter filter;
	hc_id id;
	struct hc_error *error = begin(analysis, request, out, &id, &filter);

	if (error)
		return error;
	hc_bit_set(target, id);
	filter.targets = target;
	filter.target_offset = target_offset;
	hc_links_visit(&filter, add_source, out->members);
	return NULL;
}

struct hc_error *hc_build_incoming(struct hc_analysis *analysis,
				   const struct hc_set_request *request, struct hc_set *out)
{
	return build_sources(analysis, request, HC_ANY_OFFSET, out);
}

struct hc_error *hc_build_exact_incoming(struct hc_analysis *analysis,
					 const struct hc_set_request *request, struct hc_set *out)
{
	return build_sources(analysis, request, 0, out);
}

static struct hc_error *build_targets(struct hc_analysis *analysis,
				      const struct hc_set_request *request, const uint64_t *among,
				      struct hc_set *out)
{
	HC_FREE_VEC hc_u32s targets = {0};
	struct hc_link_filter filter;
	hc_id id;
	struct hc_error *error = begin(analysis, request, out, &id, &filter);

	if (error)
		return error;
	struct hc_allocation source = hc_heap_get(analysis->heap, id);
	filter.targets = among;
	hc_links_from(&filter, &source, &targets);
	HC_EACH(target, &targets)
		hc_bit_set(out->members, *target);
	return NULL;
}

struct hc_error *hc_build_outgoing(struct hc_analysis *analysis,
				   const struct hc_set_request *request, struct hc_set *out)
{
	return build_targets(analysis, request, analysis->heap->used, out);
}

struct hc_error *hc_build_free_outgoing(struct hc_analysis *analysis,
					const struct hc_set_request *request, struct hc_set *out)
{
	return build_targets(analysis, request, analysis->heap->free, out);
}

struct hc_error *hc_build_retained(struct hc_analysis *analysis,
				   const struct hc_set_request *request, struct hc_set *out)
{
	hc_id id;
	struct hc_error *error = hc_allocation_at(analysis, request->arguments[0], &id);

	if (error)
		return error;
	if (hc_heap_is_free(analysis->heap, id))
		return hc_error_new("that allocation is free, so it retains nothing");
	out->members = hc_analysis_retained(analysis, id);
	return out->members ? NULL : hc_error_cancelled();
}

// False where the chain has come full circle.
static bool add_link(struct hc_set *set, hc_id id)
{
	if (!hc_bit_set_shared(set->members, id))
		return false;
	HC_PUSH(&set->order, id);
	return !hc_cancelled();
}

struct hc_error *hc_build_chain(struct hc_analysis *analysis, const struct hc_set_request *request,
				struct hc_set *out)
{
	const struct hc_heap *heap = analysis->heap;
	struct hc_link_filter unused;
	hc_id id;
	struct hc_error *error = begin(analysis, request, out, &id, &unused);

	while (!error && (hc_heap_is_used(heap, id) || hc_heap_is_free(heap, id)) &&
	       add_link(out, id)) {
		struct hc_allocation link = hc_heap_get(heap, id);
		id = hc_heap_find(heap, hc_allocation_word(heap, &link, request->arguments[1]));
	}
	return error;
}

struct hc_error *hc_build_reverse_chain(struct hc_analysis *analysis,
					const struct hc_set_request *request, struct hc_set *out)
{
	HC_FREE_VEC hc_u32s before = {0};
	struct hc_referrers referrers;
	struct hc_link_filter filter;
	hc_id id;
	struct hc_error *error = begin(analysis, request, out, &id, &filter);

	if (error)
		return error;
	filter.source_offset = request->arguments[1];
	filter.target_offset = request->arguments[2];
	hc_referrers_init(&referrers, &filter);
	for (; add_link(out, id); id = HC_POP(&before)) {
		hc_referrers_of(&referrers, id, &before);
		if (before.count != 1)
			break;
	}
	hc_referrers_deinit(&referrers);
	return NULL;
}
