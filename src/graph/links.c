#include <heapcore/graph/links.h>

#include <heapcore/graph/filter.h>
#include <heapcore/util/work.h>

enum {
	STRETCH = 256, // words
	PIECE = 4 << 20
};

struct batch {
	const struct hc_heap *heap;
	void (*visit)(void *context, const struct hc_link *links, size_t count);
	void *context;
	size_t count;
	struct hc_link links[HC_LINK_BATCH + 1];
};

// In two rounds, so that the reads of the index overlap.
static void flush(struct batch *batch)
{
	const struct hc_region *regions[HC_LINK_BATCH + 1];
	size_t kept = 0;

	for (size_t i = 0; i < batch->count; i++) {
		regions[i] = hc_heap_region(batch->heap, batch->links[i].value);
		if (regions[i] && regions[i]->cells)
			__builtin_prefetch(hc_region_cell(regions[i], batch->links[i].value));
	}
	for (size_t i = 0; i < batch->count; i++) {
		struct hc_link link = batch->links[i];
		link.target = regions[i] ? hc_region_id(regions[i], link.value) : HC_NO_ID;
		batch->links[kept] = link;
		kept += link.target != HC_NO_ID;
	}
	if (kept)
		batch->visit(batch->context, batch->links, kept);
	batch->count = 0;
}

static void scan_span(struct batch *batch, struct hc_link link, struct hc_span span)
{
	const struct hc_heap *heap = batch->heap;
	uint64_t word = heap->mem->word, mask = heap->mem->address_mask;
	uint64_t start = heap->bounds.start, size = hc_range_size(heap->bounds);

	for (uint64_t at = -span.range.start % word; at + word <= hc_range_size(span.range);
	     at += word) {
		link.value = hc_load(span.bytes + at, word) & mask;
		if (link.value - start >= size)
			continue;
		link.slot = span.range.start + at;
		batch->links[batch->count++] = link;
		if (batch->count == HC_LINK_BATCH)
			flush(batch);
	}
}

// Large blocks seldom hold pointers, so the filter passes over the stretches that have none.
static void scan_large_span(struct batch *batch, struct hc_link link, struct hc_span span)
{
	struct hc_window window = hc_heap_window(batch->heap);
	uint64_t word = batch->heap->mem->word, values[STRETCH + HC_FILTER_SLACK];
	hc_word_filter *filter = hc_filter_for(word);

	for (uint64_t start = hc_align_up(span.range.start, word), end; start < span.range.end;
	     start = end) {
		const uint8_t *bytes = span.bytes + (start - span.range.start);
		end = start + HC_MIN(span.range.end - start, STRETCH * word);
		if (filter(bytes, (end - start) / word, &window, values))
			scan_span(batch, link, (struct hc_span){{start, end}, bytes});
	}
}

static void scan_range(struct batch *batch, struct hc_link link, struct hc_range range)
{
	HC_EACH_SPAN(span, batch->heap->mem, range) {
		if (hc_range_size(span.range) > PIECE)
			span.range.end = span.range.start + PIECE;
		if (hc_cancelled())
			return;
		scan_large_span(batch, link, span);
	}
}

void hc_scan_links(const struct hc_roots *roots, const uint64_t *members, size_t from, size_t to,
		   void (*visit)(void *context, const struct hc_link *links, size_t count),
		   void *context)
{
	struct batch batch = {.heap = roots->heap, .visit = visit, .context = context};
	HC_FREE_VEC hc_ranges live = {0};

	HC_EACH_ALLOCATION(allocation, roots->heap, members, from, to) {
		struct hc_link link = {.source_range = hc_allocation_range(&allocation),
				       .source = allocation.id};
		if (allocation.bytes && allocation.size < HC_SMALLEST_STACK) {
			__builtin_prefetch(allocation.bytes + 1024);
			scan_span(&batch, link,
				  (struct hc_span){link.source_range, allocation.bytes});
			continue;
		}
		live.count = 0;
		hc_ranges_subtract(link.source_range, &roots->dead, &live);
		HC_EACH(range, &live)
			scan_range(&batch, link, *range);
	}
	flush(&batch);
}

void hc_weigh_links(const struct hc_heap *heap, const hc_u64s *idle_words,
		    const struct hc_link *links, size_t count, bool *weak)
{
	size_t next = HC_COUNT_UP_TO(idle_words, links[0].slot - 1);

	for (size_t i = 0; i < count; i++) {
		while (next < idle_words->count && idle_words->items[next] < links[i].slot)
			next++;
		weak[i] = (next < idle_words->count && idle_words->items[next] == links[i].slot) ||
			  hc_heap_is_header(heap, links[i].value);
	}
}

struct piece {
	struct hc_range range;
	uint32_t root;
	const uint64_t *targets;
	hc_anchors found;
};

struct anchor_search {
	const struct hc_roots *roots;
	HC_VEC(struct piece) pieces;
};

static void keep_anchors(void *context, const struct hc_link *links, size_t count)
{
	struct piece *piece = context;

	for (size_t i = 0; i < count; i++)
		if (hc_bit_test(piece->targets, links[i].target))
			HC_PUSH(&piece->found,
				{links[i].slot, links[i].value, links[i].target, piece->root});
}

static void search_piece(void *context, size_t index, unsigned worker)
{
	struct anchor_search *search = context;
	struct piece *piece = &search->pieces.items[index];
	struct batch batch = {.heap = search->roots->heap, .visit = keep_anchors, .context = piece};

	(void)worker;
	scan_range(&batch, (struct hc_link){0}, piece->range);
	flush(&batch);
	hc_progress_add(1);
}

void hc_anchors_find(const struct hc_roots *roots, const uint64_t *targets, hc_anchors *out)
{
	struct anchor_search search = {.roots = roots};

	HC_EACH(root, &roots->ranges) {
		HC_EACH_SPAN(span, roots->heap->mem, root->range) {
			span.range.end =
				span.range.start + HC_MIN(hc_range_size(span.range), PIECE);
			HC_PUSH(&search.pieces,
				{span.range, root - roots->ranges.items, targets, {0}});
		}
	}
	hc_progress_begin("reading the roots", search.pieces.count);
	hc_parallel(search.pieces.count, search_piece, &search);
	HC_EACH(piece, &search.pieces) {
		HC_EACH(anchor, &piece->found)
			HC_PUSH(out, *anchor);
		free(piece->found.items);
	}
	free(search.pieces.items);
	HC_EACH(root, &roots->values) {
		hc_id target = hc_heap_find(roots->heap, root->value);
		if (hc_bit_test(targets, target))
			HC_PUSH(out, {0, root->value, target, root - roots->values.items});
	}
}
