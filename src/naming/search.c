// The search for containers: offers words to the shapes, then labels what they have claimed.
#include "runtime.h"
#include "shape.h"

#include <heapcore/util/work.h>

struct search {
	struct hc_naming *types;
	const struct hc_heap *heap;
	HC_VEC(struct hc_root_range) roots; // cut into pieces
	hc_u64s put_off;
	uint32_t labels[HC_SHAPE_END];
	struct hc_finder finders[HC_MAX_THREADS];
};

static inline __attribute__((always_inline)) void offer(struct hc_finder *finder,
							const struct hc_site *site)
{
	if (hc_site_in_short_string(site)) {
		if (hc_heap_is_used(finder->heap, hc_heap_find(finder->heap, site->value)))
			HC_PUSH(&finder->idle, {HC_NO_ID, site->address});
		return;
	}
	// No shape is found by a pointer that is not aligned.
	if (site->value & (site->word - 1))
		return;
	uint64_t next = hc_site_word(site, 1);
	const bool passes[] = {
		[HC_NEXT_ANY] = true,
		[HC_NEXT_POINTER] =
			hc_range_has(finder->heap->bounds, next & finder->heap->mem->address_mask),
		[HC_NEXT_NUMBER] = next < HC_LARGEST_NUMBER};
#define OFFER(name)                                                \
	if (hc_shape_##name.match && passes[hc_shape_##name.next]) \
		hc_shape_##name.match(finder, site);
	HC_SHAPES(OFFER)
}

static inline __attribute__((always_inline)) void scan_words(struct hc_finder *finder,
							     const struct hc_span *span,
							     struct hc_range part,
							     uint64_t block_start, unsigned word)
{
	uint64_t mask = finder->heap->mem->address_mask;
	uint64_t low = finder->heap->bounds.start, extent = hc_range_size(finder->heap->bounds);
	uint64_t size = hc_range_size(span->range), end = part.end - span->range.start;

	for (uint64_t at = hc_align_up(part.start, word) - span->range.start; at + word <= end;
	     at += word) {
		uint64_t value = hc_load(span->bytes + at, word), address = span->range.start + at;
		if ((value & mask) - low < extent)
			offer(finder, &(struct hc_site){address, value, span->bytes + at, at,
							size - at, word, address == block_start});
	}
}

// Offers the words of `part`; headers may reach into the rest of `span`.
static void scan_span(struct hc_finder *finder, const struct hc_span *span, struct hc_range part,
		      uint64_t block_start)
{
	if (finder->word == 8)
		scan_words(finder, span, part, block_start, 8);
	else
		scan_words(finder, span, part, block_start, 4);
}

// For memory that may have holes, or dead stack in it.
static void scan_range(struct hc_finder *finder, struct hc_range whole, struct hc_range part,
		       uint64_t block_start)
{
	const struct hc_mem *mem = finder->heap->mem;
	HC_FREE_VEC hc_ranges live = {0};

	hc_ranges_subtract(part, &finder->types->roots->dead, &live);
	HC_EACH(range, &live)
		HC_EACH_SPAN(piece, mem, *range) {
			const struct hc_span *around =
				HC_RANGE_FIND(&mem->spans, piece.range.start);
			struct hc_span span = {hc_range_common(whole, around->range), NULL};
			span.bytes = around->bytes + (span.range.start - around->range.start);
			scan_span(finder, &span, piece.range, block_start);
		}
}

static void scan_root(void *context, size_t index, unsigned worker)
{
	struct search *search = context;
	const struct hc_root_range *piece = &search->roots.items[index];
	const struct hc_root_range *whole =
		HC_RANGE_FIND(&search->types->roots->ranges, piece->range.start);

	search->finders[worker].on_stack = piece->kind == HC_ROOT_STACK;
	scan_range(&search->finders[worker], whole->range, piece->range, 0);
}

static void scan_blocks(void *context, size_t from, size_t to, unsigned worker)
{
	enum {
		SMALLEST_STACK = 2048
	};
	struct search *search = context;
	struct hc_finder *finder = &search->finders[worker];

	finder->on_stack = false;
	struct hc_allocation block = {0};
	for (size_t id = from; (id = hc_bitmap_next(search->heap->used, id, to)) < to; id++) {
		hc_block_advance(search->heap, &block, id);
		struct hc_range range = hc_allocation_range(&block);
		struct hc_range part = range;
		// A node may or may not be claimed yet, but its links would lead to nothing anyway.
		const struct hc_shape *shape = hc_claim_shape(
			__atomic_load_n(&search->types->holders[id], __ATOMIC_RELAXED));
		if (shape)
			part.start += shape->link_words * finder->word;
		if (block.bytes && block.size < SMALLEST_STACK)
			scan_span(finder, &(struct hc_span){range, block.bytes}, part, range.start);
		else
			scan_range(finder, range, part, range.start);
	}
}

static void cut_roots(struct search *search)
{
	enum {
		PIECE = 4 << 20
	};

	HC_EACH(root, &search->types->roots->ranges)
		HC_EACH_SPAN(span, search->heap->mem, root->range)
			for (uint64_t at = span.range.start; at < span.range.end;) {
				uint64_t end = at + HC_MIN(PIECE, span.range.end - at);
				HC_PUSH(&search->roots, {{at, end}, root->kind, root->thread});
				at = end;
			}
}

static void finish_header(void *context, size_t index, unsigned worker)
{
	struct search *search = context;
	uint64_t claim = search->put_off.items[index];

	search->finders[worker].on_stack = !(claim & HC_CLAIM_OFF_STACK);
	hc_claim_shape(claim)->finish(&search->finders[worker], claim & HC_CLAIM_HEADER);
}

static void finish_shapes(struct search *search)
{
	int64_t new_abi_lead = 0;
	HC_FREE_VEC hc_rivals rivals = {0};

	for (unsigned i = 0; i < hc_threads(); i++) {
		new_abi_lead += search->finders[i].new_abi_lead;
		HC_EACH(claim, &search->finders[i].put_off)
			HC_PUSH(&search->put_off, *claim);
	}
	for (unsigned i = 0; i < hc_threads(); i++)
		search->finders[i].new_abi_lead = new_abi_lead;
	hc_parallel(search->put_off.count, finish_header, search);

	search->finders->on_stack = false;
	for (unsigned shape = 1; shape < HC_SHAPE_END; shape++)
		if (hc_shapes[shape]->conclude)
			hc_shapes[shape]->conclude(search->finders);

	for (unsigned i = 0; i < hc_threads(); i++)
		HC_EACH(rival, &search->finders[i].rivals)
			HC_PUSH(&rivals, *rival);
	hc_rivals_settle(search->types, &rivals);
}

static void note_idle_in(struct hc_finder *finder, hc_id id, struct hc_span span)
{
	for (uint64_t at = 0; at + finder->word <= hc_range_size(span.range); at += finder->word)
		if (hc_heap_is_used(
			    finder->heap,
			    hc_heap_find(finder->heap, hc_load(span.bytes + at, finder->word))))
			HC_PUSH(&finder->idle, {id, span.range.start + at});
}

// Notes the references among the words that `range` touches, on the authority of `block`.
static void note_idle(struct hc_finder *finder, const struct hc_allocation *block,
		      struct hc_range range)
{
	const struct hc_region *region = block->region;

	range.start = hc_align_down(range.start, finder->word);
	if (hc_range_size(range) < finder->word)
		return;
	if (region->bytes && range.start >= region->range.start && range.end <= region->range.end &&
	    hc_range_size(range) < HC_PAGE) {
		const uint8_t *bytes = region->bytes + (range.start - region->range.start);
		note_idle_in(finder, block->id, (struct hc_span){range, bytes});
		return;
	}
	HC_EACH_SPAN(span, finder->heap->mem, range)
		note_idle_in(finder, block->id, span);
}

static void label_blocks(void *context, size_t from, size_t to, unsigned worker)
{
	struct search *search = context;
	struct hc_finder *finder = &search->finders[worker];
	struct hc_allocation block = {0};

	for (size_t id = from; id < to; id++) {
		if (!search->types->holders[id])
			continue;
		uint64_t claim = search->types->holders[id] &=
			~(HC_CLAIM_VERIFIED | HC_CLAIM_OFF_STACK);
		const struct hc_shape *shape = hc_claim_shape(claim);
		struct hc_use use;
		search->types->labels.numbers[id] = search->labels[claim >> HC_HOLDER_BITS];
		if (shape->pattern.is_node)
			continue;
		hc_block_advance(search->heap, &block, id);
		if (!hc_claim_use(search->heap, claim, &block, &use))
			continue;
		note_idle(finder, &block, (struct hc_range){block.address, use.used.start});
		note_idle(finder, &block,
			  (struct hc_range){use.used.end, block.address + block.size});
		note_idle(finder, &block, use.idle_in_header);
	}
}

// An idle word may be the start of a stale header that nothing rivalled. Drops its claim, and
// collects the idle words of the claims that stand.
static void collect_idle_words(struct search *search)
{
	struct hc_naming *types = search->types;
	HC_FREE_VEC hc_u32s revoked = {0};

	for (unsigned i = 0; i < hc_threads(); i++)
		HC_EACH(idle, &search->finders[i].idle) {
			hc_id id = hc_heap_find(search->heap,
						hc_mem_peek(search->heap->mem, idle->claim));
			if (id != HC_NO_ID && hc_naming_header(types, id) == idle->claim &&
			    !hc_claim_shape(types->holders[id])->is_verified &&
			    hc_header_is_stale(types, idle->claim))
				HC_PUSH(&revoked, id);
		}
	HC_EACH(id, &revoked)
		types->holders[*id] = types->labels.numbers[*id] = 0;

	hc_u64s *words = &types->spare_words;
	for (unsigned i = 0; i < hc_threads(); i++)
		HC_EACH(idle, &search->finders[i].idle)
			if (idle->id == HC_NO_ID || types->holders[idle->id])
				HC_PUSH(words, idle->claim);
	HC_SORT(words, hc_compare_u64);
	size_t distinct = 0;
	HC_EACH(word, words)
		if (!distinct || *word != words->items[distinct - 1])
			words->items[distinct++] = *word;
	words->count = distinct;
}

void hc_types_find_containers(struct hc_naming *types)
{
	if (!hc_runtime_has_cxx(types->roots))
		return;

	struct search search = {.types = types, .heap = types->roots->heap};
	HC_FREE uint64_t *visited = hc_bitmap_create(search.heap->count);
	for (unsigned i = 0; i < hc_threads(); i++)
		search.finders[i] = (struct hc_finder){.types = types,
						       .heap = search.heap,
						       .word = search.heap->mem->word,
						       .visited = visited};
	for (unsigned shape = 1; shape < HC_SHAPE_END; shape++)
		search.labels[shape] = hc_labels_add(
			&types->labels, (struct hc_label){.name = hc_shapes[shape]->pattern.name,
							  .source = HC_FROM_SHAPE,
							  .confidence = HC_SURE_TYPE});

	cut_roots(&search);
	hc_parallel(search.roots.count, scan_root, &search);
	hc_heap_parallel(search.heap, "finding containers", scan_blocks, &search);
	finish_shapes(&search);
	hc_heap_parallel(search.heap, "measuring containers", label_blocks, &search);
	collect_idle_words(&search);

	for (unsigned i = 0; i < hc_threads(); i++) {
		free(search.finders[i].rivals.items);
		free(search.finders[i].put_off.items);
		free(search.finders[i].idle.items);
	}
	free(search.roots.items);
	free(search.put_off.items);
}
