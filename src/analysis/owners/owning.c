#include <heapcore/analysis/owning.h>

#include <heapcore/util/work.h>

// In words: the longest container header, and the links at the front of a node.
enum {
	HEADER_WORDS = 10,
	LINK_WORDS = 4
};

static bool link_owns(const struct hc_naming *naming, const struct hc_link *link)
{
	uint64_t word = naming->heap->mem->word;
	uint64_t container = hc_naming_header(naming, link->target),
		 own = hc_naming_header(naming, link->source);

	if (!container && !own)
		return true;
	const struct hc_pattern *pattern = own ? hc_naming_pattern(naming, link->source) : NULL;
	uint64_t index = (link->slot - link->source_range.start) / word;
	bool leads_back = pattern && link->value - own < LINK_WORDS * word &&
			  (!pattern->is_node || index < LINK_WORDS);
	if (leads_back)
		return false;
	if (!container || hc_range_has(link->source_range, container))
		return true;
	return container == own && (!pattern || hc_pattern_owns_through(pattern, index));
}

bool hc_anchor_owns(const struct hc_naming *naming, const struct hc_anchor *anchor)
{
	const struct hc_heap *heap = naming->heap;
	uint64_t container = hc_naming_header(naming, anchor->target);

	return (!container || anchor->slot - container < HEADER_WORDS * heap->mem->word) &&
	       !hc_is_weak(heap, &naming->spare_words, anchor->slot, anchor->value);
}

void hc_find_unowning(const struct hc_naming *naming, const struct hc_link *links, size_t count,
		      bool *out)
{
	bool meets_container[HC_LINK_BATCH];

	// A loop of its own, so that the reads overlap.
	for (size_t i = 0; i < count; i++)
		meets_container[i] = (int)hc_naming_in_container(naming, links[i].target) |
				     hc_naming_in_container(naming, links[i].source);
	hc_weigh_links(&naming->spare_words, links, count, out);
	for (size_t i = 0; i < count; i++)
		if (meets_container[i] && !out[i])
			out[i] = !link_owns(naming, &links[i]);
}

static void weigh(const void *naming, const struct hc_link *links, size_t count, bool *weak)
{
	hc_find_unowning(naming, links, count, weak);
}

struct hc_edges *hc_owning_edges_among(const struct hc_naming *naming, const uint64_t *members)
{
	HC_AUTO(hc_edges) *edges = hc_edges_create(
		naming->roots, &(struct hc_edge_rules){members, weigh, .context = naming});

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
