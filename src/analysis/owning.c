#include "analysis/owning.h"

#include <heapcore/util/work.h>

// In words: the longest container header, and the links at the front of a node.
enum {
	HEADER_WORDS = 10,
	LINK_WORDS = 4
};

static bool link_owns(const struct hc_types *types, const struct hc_link *link)
{
	uint64_t word = types->roots->heap->mem->word;
	uint64_t container = hc_types_holder(types, link->target),
		 own = hc_types_holder(types, link->source);

	if (!container && !own)
		return true;
	const struct hc_pattern *pattern = own ? hc_types_pattern(types, link->source) : NULL;
	uint64_t index = (link->slot - link->source_range.start) / word;
	bool leads_back = pattern && link->value - own < LINK_WORDS * word &&
			  (!pattern->is_node || index < LINK_WORDS);
	if (leads_back)
		return false;
	if (!container || hc_range_has(link->source_range, container))
		return true;
	return container == own && (!pattern || pattern->owning_words >> HC_MIN(index, 63) & 1);
}

bool hc_anchor_owns(const struct hc_types *types, const struct hc_anchor *anchor)
{
	const struct hc_heap *heap = types->roots->heap;
	uint64_t container = hc_types_holder(types, anchor->target);

	return (!container || anchor->slot - container < HEADER_WORDS * heap->mem->word) &&
	       !hc_is_weak(heap, &types->idle_words, anchor->slot, anchor->value);
}

static void weigh(const void *context, const struct hc_link *links, size_t count, bool *weak)
{
	const struct hc_types *types = context;

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&types->holders[links[i].target]);
	hc_weigh_links(types->roots->heap, &types->idle_words, links, count, weak);
	for (size_t i = 0; i < count; i++)
		weak[i] = weak[i] || !link_owns(types, &links[i]);
}

struct hc_edges *hc_owning_edges(const struct hc_types *types, const uint64_t *members)
{
	HC_AUTO(hc_edges) *edges =
		hc_edges_create(types->roots, &(struct hc_edge_rules){members, weigh, types});

	return hc_cancelled() ? NULL : HC_TAKE(edges);
}

uint8_t hc_fill_byte(const struct hc_allocation *allocation)
{
	enum {
		COMPARED = 24
	};

	if (!allocation->bytes || allocation->size < COMPARED)
		return 0;
	return memcmp(allocation->bytes, allocation->bytes + 1, COMPARED - 1)
		       ? 0
		       : allocation->bytes[0];
}
