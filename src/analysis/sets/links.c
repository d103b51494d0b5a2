#include "analysis/sets/links.h"

#include <heapcore/analysis/naming.h>
#include <heapcore/util/work.h>

bool hc_link_filter_init(struct hc_link_filter *filter, struct hc_analysis *analysis,
			 struct hc_skips skips)
{
	*filter = (struct hc_link_filter){.roots = analysis->roots,
					  .sources = analysis->heap->used,
					  .targets = analysis->heap->used,
					  .source_offset = HC_ANY_OFFSET,
					  .target_offset = HC_ANY_OFFSET,
					  .skips = skips};
	if (!skips.tainted && !skips.unfavored)
		return true;
	const struct hc_naming *naming = hc_analysis_types(analysis);
	filter->naming = naming;
	return naming;
}

// True for a reference into a container's block that is not the one through which the container
// owns it: a back link, an iterator, a bucket.
static bool is_unfavored(const struct hc_naming *naming, const struct hc_allocation *source,
			 struct hc_reference reference)
{
	const struct hc_pattern *target = hc_naming_pattern(naming, reference.target);
	uint64_t header = hc_naming_header(naming, reference.target);
	unsigned word = naming->heap->mem->word;

	if (!target || !header ||
	    (target->entry != HC_NO_ENTRY && reference.slot == header + target->entry * word))
		return false;
	const struct hc_pattern *pattern = hc_naming_pattern(naming, source->id);
	return !pattern || hc_naming_header(naming, source->id) != header ||
	       !hc_pattern_owns_through(pattern, (reference.slot - source->address) / word);
}

static bool is_skipped(const struct hc_link_filter *filter, const struct hc_allocation *source,
		       struct hc_reference reference)
{
	const struct hc_naming *naming = filter->naming;

	if (filter->skips.tainted) {
		const struct hc_pattern *pattern = hc_naming_pattern(naming, source->id);
		if ((pattern && pattern->holds_text) ||
		    hc_is_weak(filter->roots->heap, &naming->spare_words, reference.slot,
			       reference.value))
			return true;
	}
	return filter->skips.unfavored && is_unfavored(naming, source, reference);
}

static void consider(const struct hc_link_filter *filter, const struct hc_allocation *source,
		     uint64_t slot, uint64_t word, hc_u32s *out)
{
	const struct hc_heap *heap = filter->roots->heap;
	hc_id target = hc_heap_find(heap, word);
	uint64_t value = word & heap->mem->address_mask;

	if (target == HC_NO_ID || target == source->id || !hc_bit_test(filter->targets, target) ||
	    (filter->target_offset != HC_ANY_OFFSET &&
	     hc_heap_find_start(heap, value - filter->target_offset) != target) ||
	    (source->size >= HC_PAGE / 2 && HC_RANGE_FIND(&filter->roots->dead, slot)) ||
	    is_skipped(filter, source, (struct hc_reference){slot, value, target}))
		return;
	HC_PUSH(out, target);
}

// Sorts the ids from `from` on. Most lists are too short to be worth a call of qsort.
static void sort_tail(hc_u32s *ids, size_t from)
{
	enum {
		SHORT = 16
	};

	if (ids->count - from > SHORT) {
		hc_sort(ids->items + from, ids->count - from, sizeof(hc_id), hc_compare_u32);
		return;
	}
	for (size_t i = from + 1; i < ids->count; i++) {
		hc_id id = ids->items[i];
		size_t at = i;
		for (; at > from && ids->items[at - 1] > id; at--)
			ids->items[at] = ids->items[at - 1];
		ids->items[at] = id;
	}
}

void hc_links_from(const struct hc_link_filter *filter, const struct hc_allocation *source,
		   hc_u32s *out)
{
	const struct hc_heap *heap = filter->roots->heap;
	size_t from = out->count, distinct = from;

	if (filter->source_offset != HC_ANY_OFFSET) {
		consider(filter, source, source->address + filter->source_offset,
			 hc_allocation_word(heap, source, filter->source_offset), out);
		return;
	}
	if (heap->precise && hc_bit_test(heap->precise, source->id)) {
		HC_FREE_VEC hc_precise_references references = {0};
		hc_heap_references(heap, source, &references);
		HC_EACH(reference, &references)
			consider(filter, source, reference->slot, reference->value, out);
	} else {
		for (struct hc_words words = hc_allocation_words(heap, source);
		     hc_words_next(&words);)
			consider(filter, source, words.address, words.value, out);
	}
	sort_tail(out, from);
	for (size_t i = from; i < out->count; i++)
		if (i == from || out->items[i] != out->items[distinct - 1])
			out->items[distinct++] = out->items[i];
	out->count = distinct;
}

struct visitor {
	const struct hc_link_filter *filter;
	void (*visit)(void *context, hc_id source, const hc_u32s *targets);
	void *context;
};

static void visit_block(void *context, size_t from, size_t to, unsigned worker)
{
	const struct visitor *visitor = context;
	const struct hc_link_filter *filter = visitor->filter;
	HC_FREE_VEC hc_u32s targets = {0};

	(void)worker;
	HC_EACH_ALLOCATION(source, filter->roots->heap, filter->sources, from, to) {
		targets.count = 0;
		hc_links_from(filter, &source, &targets);
		if (targets.count)
			visitor->visit(visitor->context, source.id, &targets);
	}
}

void hc_links_visit(const struct hc_link_filter *filter,
		    void (*visit)(void *context, hc_id source, const hc_u32s *targets),
		    void *context)
{
	hc_heap_parallel(filter->roots->heap, "following references", visit_block,
			 &(struct visitor){filter, visit, context});
}

static void count_referrer(void *context, hc_id source, const hc_u32s *targets)
{
	struct hc_referrers *referrers = context;

	(void)source;
	HC_EACH(target, targets)
		__atomic_fetch_add(&referrers->ends[*target], 1, __ATOMIC_RELAXED);
}

struct filling {
	struct hc_referrers *referrers;
	uint64_t total;
};

static void add_referrer(void *context, hc_id source, const hc_u32s *targets)
{
	const struct filling *filling = context;

	HC_EACH(target, targets) {
		uint64_t at =
			__atomic_fetch_add(&filling->referrers->ends[*target], 1, __ATOMIC_RELAXED);
		if (at < filling->total) // a file that changes under us gives other references
			filling->referrers->sources[at] = source;
	}
}

void hc_referrers_init(struct hc_referrers *referrers, const struct hc_link_filter *filter)
{
	size_t count = filter->roots->heap->count;
	struct filling filling = {referrers, 0};

	referrers->ends = hc_alloc_table(count, sizeof(*referrers->ends));
	hc_links_visit(filter, count_referrer, referrers);
	// Each entry becomes its list's start, and filling moves it on to the end.
	for (size_t id = 0; id < count; id++) {
		uint64_t length = referrers->ends[id];
		referrers->ends[id] = filling.total;
		filling.total += length;
	}
	referrers->sources = hc_alloc_table(filling.total, sizeof(*referrers->sources));
	hc_links_visit(filter, add_referrer, &filling);
	for (size_t id = 0; id < count; id++)
		referrers->ends[id] = HC_MIN(referrers->ends[id], filling.total);
}

void hc_referrers_deinit(struct hc_referrers *referrers)
{
	hc_free_table(referrers->ends);
	hc_free_table(referrers->sources);
}

void hc_referrers_of(const struct hc_referrers *referrers, hc_id id, hc_u32s *out)
{
	size_t from = out->count;

	for (uint64_t at = id ? referrers->ends[id - 1] : 0; at < referrers->ends[id]; at++)
		HC_PUSH(out, referrers->sources[at]);
	sort_tail(out, from);
}
