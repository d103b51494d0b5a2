// Few words point at a free chunk, so the heap is read straight through and sieved, and only what
// passes is looked up in the index.
#include <heapcore/analysis/corruption.h>

#include <heapcore/analysis/reach.h>
#include <heapcore/graph/filter.h>
#include <heapcore/util/work.h>

enum {
	PIECE = 4 << 20,
	STRETCH = 64, // words
	SIEVE_BITS_A_TARGET = 32
};

struct dangling_piece {
	struct hc_span span;
	struct hc_danglers found;
};

struct dangling_search {
	const struct hc_roots *roots;
	const uint64_t *holders, *targets;
	uint64_t limit;
	uint64_t *sieve; // has a bit set for the address of each target, and so for some others
	uint64_t sieve_mask;
	HC_VEC(struct dangling_piece) pieces;
};

static size_t sieve_bit(const struct dangling_search *search, uint64_t address)
{
	return address / 16 & search->sieve_mask;
}

static void fill_sieve(void *context, size_t from, size_t to, unsigned worker)
{
	struct dangling_search *search = context;

	(void)worker;
	HC_EACH_ALLOCATION(target, search->roots->heap, search->targets, from, to)
		hc_bit_set_shared(search->sieve, sieve_bit(search, target.address));
}

static void keep(struct hc_danglers *danglers, uint64_t limit, struct hc_dangling dangling)
{
	if (danglers->first.count < limit)
		HC_PUSH(&danglers->first, dangling);
}

static void weigh_word(const struct dangling_search *search, uint64_t slot, uint64_t value,
		       struct hc_danglers *out)
{
	const struct hc_heap *heap = search->roots->heap;
	hc_id target = hc_heap_find_start(heap, value);

	if (target == HC_NO_ID || !hc_bit_test(search->targets, target))
		return;
	hc_id holder = hc_heap_find(heap, slot);
	if (holder == HC_NO_ID || !hc_bit_test(search->holders, holder) ||
	    HC_RANGE_FIND(&search->roots->dead, slot))
		return;
	out->count++;
	keep(out, search->limit, (struct hc_dangling){{slot, value, target, 0}, holder});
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
			if (!hc_bit_test(search->sieve, sieve_bit(search, *value)))
				continue;
			while ((hc_load(bytes + at * word, word) & window.mask) != *value)
				at++;
			weigh_word(search, piece->span.range.start + (first + at++) * word, *value,
				   &piece->found);
		}
	}
	hc_progress_add(1);
}

static void search_heap(struct dangling_search *search, struct hc_danglers *out)
{
	const struct hc_heap *heap = search->roots->heap;
	size_t bits = 1 << 16;

	while (bits < SIEVE_BITS_A_TARGET * hc_bitmap_count(search->targets, heap->count))
		bits *= 2;
	search->sieve = hc_bitmap_create(bits);
	search->sieve_mask = bits - 1;
	hc_heap_parallel(heap, "listing free chunks", fill_sieve, search);
	HC_EACH(region, &heap->regions) {
		HC_EACH_SPAN(span, heap->mem, region->range) {
			span.range.end =
				span.range.start + HC_MIN(hc_range_size(span.range), PIECE);
			HC_PUSH(&search->pieces, {.span = span});
		}
	}
	hc_progress_begin("looking for dangling pointers", search->pieces.count);
	hc_parallel(search->pieces.count, search_piece, search);
	HC_EACH(piece, &search->pieces) {
		out->count += piece->found.count;
		HC_EACH(dangling, &piece->found.first)
			keep(out, search->limit, *dangling);
		free(piece->found.first.items);
	}
	free(search->pieces.items);
	free(search->sieve);
}

static void search_roots(const struct dangling_search *search, struct hc_danglers *out)
{
	HC_FREE_VEC hc_anchors anchors = {0};

	hc_anchors_find(search->roots, search->targets, &anchors);
	HC_EACH(anchor, &anchors) {
		if (hc_heap_find_start(search->roots->heap, anchor->value) == HC_NO_ID ||
		    hc_anchor_kind(search->roots, anchor) == HC_ROOT_LOST)
			continue;
		out->count++;
		keep(out, search->limit, (struct hc_dangling){*anchor, HC_NO_ID});
	}
}

bool hc_analysis_danglers(struct hc_analysis *analysis, const uint64_t *targets, uint64_t limit,
			  struct hc_danglers *out)
{
	const struct hc_heap *heap = analysis->heap;
	const uint64_t *anchored = hc_analysis_anchored(analysis);

	if (!anchored)
		return false;
	HC_FREE uint64_t *holders = hc_bitmap_copy(anchored, heap->count);
	struct dangling_search search = {
		.roots = analysis->roots, .holders = holders, .targets = targets, .limit = limit};
	// The allocator's own blocks are meant to point at free chunks.
	HC_EACH(pin, &heap->pins)
		hc_bit_clear(holders, pin->id);
	search_roots(&search, out);
	search_heap(&search, out);
	return !hc_cancelled();
}
