// Words in use that point into free allocations. Every program has stale ones, but a structure
// that was freed without being unlinked also leaves the other half of its links behind.
#include <heapcore/analysis/corruption.h>

#include <heapcore/analysis/reach.h>
#include <heapcore/graph/filter.h>
#include <heapcore/util/work.h>

enum {
	PIECE = 4 << 20,
	STRETCH = 64,	// words
	BACK_REACH = 32 // words of the remains in which a link back is looked for
};

// The first few of each kind of evidence.
struct ranking {
	struct hc_danglers by_evidence[HC_LINK_EVIDENCES];
};

struct dangling_piece {
	struct hc_span span;
	struct ranking found;
};

struct dangling_search {
	const struct hc_roots *roots;
	const uint64_t *holders;
	struct hc_dangler_query query;
	HC_VEC(struct dangling_piece) pieces;
};

// A link into the middle of a block leads to the block's own links, so the one back lies there.
static bool points_back(const struct hc_heap *heap, const struct hc_dangling *dangling,
			uint64_t holder, bool is_start)
{
	struct hc_allocation target = hc_heap_get(heap, dangling->anchor.target);
	uint64_t word = heap->mem->word, offset = dangling->anchor.value - target.address;
	uint64_t slot = dangling->anchor.slot;

	if (offset % word)
		return false;
	for (uint64_t i = 0; i < (is_start ? BACK_REACH : 2); i++) {
		uint64_t back = hc_allocation_word(heap, &target, offset + i * word);
		// In a pair of links, the first answers the second and the second the first.
		if (i < 2 && back == slot - (i ? 0 : word))
			return true;
		if (holder && back == holder && i >= 2)
			return true;
	}
	return false;
}

// Where a block's links came first, free() has overwritten them. The holder's other neighbour shows
// that it is in a list all the same.
static bool is_in_list(const struct hc_heap *heap, const struct hc_dangling *dangling,
		       uint64_t holder)
{
	uint64_t word = heap->mem->word, slot = dangling->anchor.slot;

	for (int is_second = 0; is_second < 2; is_second++) {
		uint64_t pair = slot - is_second * word;
		uint64_t other = hc_mem_peek(heap->mem, pair + !is_second * word);
		if (!other || other == pair || other == holder ||
		    hc_heap_is_free(heap, hc_heap_find(heap, other)))
			continue;
		if (hc_mem_peek(heap->mem, other + is_second * word) == pair ||
		    (holder && hc_heap_find_start(heap, other) != HC_NO_ID &&
		     hc_mem_peek(heap->mem, other + (slot - holder)) == holder))
			return true;
	}
	return false;
}

static void keep(struct hc_danglers *danglers, uint64_t limit, const struct hc_dangling *dangling)
{
	if (danglers->first.count < limit)
		HC_PUSH(&danglers->first, *dangling);
}

static void weigh(const struct dangling_search *search, struct hc_dangling dangling,
		  struct ranking *out)
{
	const struct hc_heap *heap = search->roots->heap;
	bool is_start = hc_heap_find_start(heap, dangling.anchor.value) != HC_NO_ID;
	bool has_range = hc_range_size(search->query.within);

	if (has_range && !hc_range_has(search->query.within, dangling.anchor.value))
		return;
	uint64_t holder =
		dangling.holder == HC_NO_ID ? 0 : hc_heap_get(heap, dangling.holder).address;
	dangling.evidence = !dangling.anchor.slot			      ? HC_LINK_PLAIN
			    : points_back(heap, &dangling, holder, is_start)  ? HC_LINK_POINTS_BACK
			    : is_start && is_in_list(heap, &dangling, holder) ? HC_LINK_IN_LIST
									      : HC_LINK_PLAIN;
	if (dangling.evidence == HC_LINK_PLAIN && !is_start && !has_range)
		return;
	out->by_evidence[dangling.evidence].count++;
	keep(&out->by_evidence[dangling.evidence], search->query.limit, &dangling);
}

static void search_piece(void *context, size_t index, unsigned worker)
{
	const struct dangling_search *search = context;
	const struct hc_heap *heap = search->roots->heap;
	struct dangling_piece *piece = &search->pieces.items[index];
	struct hc_window window = hc_heap_window(heap);
	hc_word_filter *filter = hc_filter_for(heap->mem->word);
	uint64_t word = heap->mem->word, words = hc_range_size(piece->span.range) / word;
	uint64_t values[STRETCH + HC_FILTER_SLACK];

	(void)worker;
	for (uint64_t first = 0; first < words; first += STRETCH) {
		const uint8_t *bytes = piece->span.bytes + first * word;
		size_t count = filter(bytes, HC_MIN(words - first, STRETCH), &window, values),
		       at = 0;
		for (const uint64_t *value = values; value < values + count; value++) {
			hc_id target = hc_heap_find(heap, *value);
			if (target == HC_NO_ID || !hc_bit_test(search->query.targets, target))
				continue;
			while ((hc_load(bytes + at * word, word) & window.mask) != *value)
				at++;
			uint64_t slot = piece->span.range.start + (first + at++) * word;
			hc_id holder = hc_heap_find(heap, slot);
			if (holder != HC_NO_ID && hc_bit_test(search->holders, holder) &&
			    !HC_RANGE_FIND(&search->roots->dead, slot))
				weigh(search,
				      (struct hc_dangling){{slot, *value, target, 0},
							   .holder = holder},
				      &piece->found);
		}
	}
	hc_progress_add(1);
}

static void search_roots(const struct dangling_search *search, struct ranking *out)
{
	HC_FREE_VEC hc_anchors anchors = {0};

	hc_anchors_find(search->roots, search->query.targets, &anchors);
	HC_EACH(anchor, &anchors)
		if (hc_anchor_kind(search->roots, anchor) != HC_ROOT_LOST)
			weigh(search, (struct hc_dangling){*anchor, .holder = HC_NO_ID}, out);
}

bool hc_analysis_danglers(struct hc_analysis *analysis, struct hc_dangler_query query,
			  struct hc_danglers *out)
{
	const struct hc_heap *heap = analysis->heap;
	const uint64_t *anchored = hc_analysis_anchored(analysis);

	if (!anchored)
		return false;
	HC_FREE uint64_t *holders = hc_bitmap_copy(anchored, heap->count);
	struct dangling_search search = {
		.roots = analysis->roots, .holders = holders, .query = query};
	// The allocator's own blocks are meant to point at free chunks.
	HC_EACH(pin, &heap->pins)
		hc_bit_clear(holders, pin->id);
	// The first piece is empty, and stands for the roots.
	HC_PUSH(&search.pieces, {.span = {.bytes = NULL}});
	search_roots(&search, &search.pieces.items->found);
	HC_EACH(region, &heap->regions) {
		HC_EACH_SPAN(span, heap->mem, region->range) {
			span.range.end =
				span.range.start + HC_MIN(hc_range_size(span.range), PIECE);
			HC_PUSH(&search.pieces, {.span = span});
		}
	}
	hc_progress_begin("looking for dangling pointers", search.pieces.count);
	hc_parallel(search.pieces.count, search_piece, &search);
	for (unsigned evidence = 0; evidence < HC_LINK_EVIDENCES; evidence++) {
		HC_EACH(piece, &search.pieces) {
			struct hc_danglers *found = &piece->found.by_evidence[evidence];
			out->count += found->count;
			HC_EACH(dangling, &found->first)
				keep(out, query.limit, dangling);
			free(found->first.items);
		}
	}
	free(search.pieces.items);
	return !hc_cancelled();
}
