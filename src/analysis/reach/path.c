// The way from a root to one allocation.
#include <heapcore/analysis/reach.h>

#include <heapcore/analysis/naming.h>

enum {
	KEPT_AT_EACH_END = 32
};

// Of paths that are equally short, one from a global says the most.
static const enum hc_root_kind preferred[] = {HC_ROOT_MODULE,	HC_ROOT_TLS,   HC_ROOT_STACK,
					      HC_ROOT_REGISTER, HC_ROOT_OTHER, HC_ROOT_ALLOCATOR,
					      HC_ROOT_LOST};

static void *build_edges(struct hc_analysis *analysis)
{
	const hc_u64s *spare_words = hc_analysis_spare_words(analysis);
	hc_u64s slots = {0};

	if (!spare_words)
		return NULL;
	HC_EACH(slot, spare_words)
		HC_PUSH(&slots, *slot);
	struct hc_weak_slots weak = hc_weak_slots_create(analysis->heap, slots);
	struct hc_edges *edges =
		hc_edges_create(analysis->roots,
				&(struct hc_edge_rules){analysis->heap->used, .weak_slots = &weak});
	hc_weak_slots_deinit(&weak);
	return edges;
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

static void *build_parents(struct hc_analysis *analysis)
{
	const hc_anchors *anchors = hc_analysis_anchors(analysis);
	const struct hc_naming *naming = hc_analysis_naming(analysis);
	const struct hc_edges *edges = hc_analysis_edges(analysis);
	HC_FREE_VEC HC_VEC(struct hc_start) starts = {0};

	if (!anchors || !naming || !edges)
		return NULL;
	for (size_t rank = 0; rank < HC_LENGTH(preferred); rank++) {
		// Outer frames lie higher, and own what inner ones borrow.
		bool downwards = preferred[rank] == HC_ROOT_STACK;
		for (size_t i = 0; i < anchors->count; i++) {
			size_t index = downwards ? anchors->count - 1 - i : i;
			const struct hc_anchor *anchor = &anchors->items[index];
			if (hc_anchor_kind(analysis->roots, anchor) != preferred[rank])
				continue;
			bool is_weak = hc_anchor_is_vector(analysis->roots, anchor) ||
				       hc_is_weak(analysis->heap, &naming->types->idle_words,
						  anchor->slot, anchor->value);
			HC_PUSH(&starts, {anchor->target | (is_weak ? HC_WEAK : 0), index});
		}
	}
	return hc_shortest_paths(edges, starts.items, starts.count);
}

struct hc_step hc_find_step(const struct hc_roots *roots, const hc_u64s *idle_words, hc_id from,
			    hc_id to)
{
	struct hc_allocation source = hc_heap_get(roots->heap, from),
			     target = hc_heap_get(roots->heap, to);
	struct hc_words words = hc_allocation_words(roots->heap, &source);
	struct hc_step step = {.target = to};

	while (hc_words_next(&words)) {
		uint64_t value = words.value & words.mem->address_mask;
		if (!hc_range_has(hc_allocation_range(&target), value) ||
		    HC_RANGE_FIND(&roots->dead, words.address))
			continue;
		bool is_weak = hc_is_weak(roots->heap, idle_words, words.address, value);
		if (!step.slot || !is_weak)
			step = (struct hc_step){words.address, value, to, is_weak};
		if (!is_weak)
			break;
	}
	return step;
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
	} while (!(id & HC_FROM_ANCHOR));
	const hc_u64s *idle_words = &hc_analysis_naming(analysis)->types->idle_words;
	const struct hc_anchor *anchor = &hc_analysis_anchors(analysis)->items[id - HC_FROM_ANCHOR];
	out->anchor = anchor;
	HC_PUSH(&out->steps, {anchor->slot, anchor->value, anchor->target,
			      hc_is_weak(analysis->heap, idle_words, anchor->slot, anchor->value)});
	for (size_t left = chain.count - 1; left; left--) {
		if (out->steps.count == KEPT_AT_EACH_END && left > KEPT_AT_EACH_END) {
			out->omitted_before = out->steps.count;
			out->omitted = left - KEPT_AT_EACH_END;
			left = KEPT_AT_EACH_END;
		}
		HC_PUSH(&out->steps, hc_find_step(analysis->roots, idle_words, chain.items[left],
						  chain.items[left - 1]));
	}
	return true;
}
