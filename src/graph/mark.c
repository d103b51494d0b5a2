// Marking waits on memory, so it works in whichever of three ways suits the graph at the moment.
//
// While many allocations are pending, threads sweep over them, upwards and downwards by turns,
// since pointers mostly lead one way. While few are, one thread takes them a level at a time, which
// spares it the pass over the bitmaps. If that goes on for long, as in a shuffled list where each
// step waits for the one before, the rest of the heap is read once into edges, and those are
// followed.
//
// Strong references are followed first. The weak ones that were met then start a second round.
#include <heapcore/graph/mark.h>

#include <heapcore/graph/edges.h>
#include <heapcore/util/work.h>

#include <assert.h>

enum {
	HANDFUL = 32,
	PIECE = 1 << 20 // large allocations and the roots are scanned in pieces of this size
};

struct marker {
	struct marking *marking;
	struct hc_scanner *scanner;
	size_t own_from, own_to; // what it reaches among these ids it scans itself
	hc_u32s own;
	hc_u32s others; // the rest of what it reached, as long as that is little
	hc_ranges deferred;
} __attribute__((aligned(128)));

struct marking {
	const struct hc_roots *roots;
	const struct hc_heap *heap;
	const struct hc_mark_rules *rules;
	uint64_t *reached, *scanned, *passed;
	uint64_t *behind_weak; // NULL in the second round
	uint64_t *in_hand;     // what each sweeping thread is scanning
	bool sweeps_downwards;
	size_t few;
	uint64_t levels_left;
	hc_ranges pieces;
	struct hc_edges *edges; // once they have taken over
	struct marker markers[HC_MAX_THREADS];
};

static void reach(struct marker *marker, hc_id id)
{
	if (!hc_bit_set_shared(marker->marking->reached, id))
		return;
	if (id - marker->own_from < marker->own_to - marker->own_from)
		HC_PUSH(&marker->own, id);
	else if (marker->others.count <= marker->marking->few)
		HC_PUSH(&marker->others, id);
}

static void reach_targets(void *context, const struct hc_link *links, size_t count)
{
	struct marker *marker = context;
	const uint64_t *reached = marker->marking->reached;
	uint64_t *behind_weak = marker->marking->behind_weak;
	hc_id targets[HC_LINK_BATCH];
	size_t kept = 0;

	// Whether a target is new is a toss-up, so the known ones are dropped without a branch.
	for (size_t i = 0; i < count; i++) {
		if (links[i].is_weak && behind_weak) {
			hc_bit_set_shared(behind_weak, links[i].target);
			continue;
		}
		targets[kept] = links[i].target;
		kept += !hc_bit_test(reached, links[i].target);
	}
	for (size_t i = 0; i < kept; i++)
		// NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): `kept` grows by one at most
		reach(marker, targets[i]);
}

static void scan_ids(struct marker *marker, const hc_id *ids, size_t count)
{
	for (size_t i = 0; i < count; i++)
		hc_bit_set(marker->marking->scanned, ids[i]);
	hc_scan_ids(marker->scanner, ids, count);
}

static void scan_pending(struct marker *marker, size_t from, size_t to)
{
	struct marking *marking = marker->marking;

	for (size_t word = from / 64; word < (to + 63) / 64; word++) {
		marking->in_hand[word] =
			__atomic_load_n(&marking->reached[word], __ATOMIC_RELAXED) &
			~marking->scanned[word];
		marking->scanned[word] |= marking->in_hand[word];
	}
	hc_scan_members(marker->scanner, marking->in_hand, from, to);
}

static void sweep_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct marking *marking = context;
	struct marker *marker = &marking->markers[worker];
	hc_id ids[HANDFUL];

	if (marking->sweeps_downwards) {
		from = hc_align_down(marking->heap->count - 1, HC_BLOCK_IDS) - from;
		to = HC_MIN(from + HC_BLOCK_IDS, marking->heap->count);
	}
	marker->own_from = from;
	marker->own_to = to;
	do {
		size_t count = marker->own.count;
		marker->own.count = 0;
		// Going by the bitmap gives address order, and is worth it for more than a handful.
		if (count && count <= HANDFUL)
			scan_ids(marker, memcpy(ids, marker->own.items, count * sizeof(*ids)),
				 count);
		else
			scan_pending(marker, from, to);
	} while (marker->own.count);
	marker->own_from = marker->own_to = 0;
}

static void scan_piece(void *context, size_t index, unsigned worker)
{
	struct marking *marking = context;

	hc_scan_range(marking->markers[worker].scanner, marking->pieces.items[index]);
	hc_progress_add(1);
}

// False where nothing was waiting.
static bool scan_deferred(struct marking *marking)
{
	uint64_t bytes = 0;

	marking->pieces.count = 0;
	for (unsigned i = 0; i < hc_threads(); i++) {
		HC_EACH(range, &marking->markers[i].deferred) {
			HC_EACH_SPAN(span, marking->heap->mem, *range) {
				span.range.end =
					HC_MIN(span.range.end,
					       hc_align_down(span.range.start, PIECE) + PIECE);
				bytes += hc_range_size(span.range);
				HC_PUSH(&marking->pieces, span.range);
			}
		}
		marking->markers[i].deferred.count = 0;
	}
	HC_SORT(&marking->pieces, hc_compare_u64);
	hc_progress_begin("marking", marking->pieces.count);
	if (bytes > PIECE)
		hc_parallel(marking->pieces.count, scan_piece, marking);
	else
		for (size_t i = 0; i < marking->pieces.count; i++)
			scan_piece(marking, i, 0);
	return marking->pieces.count;
}

// Moves what the markers reached to `level`. False where that is too much to have been kept.
static bool gather_level(struct marking *marking, hc_u32s *level)
{
	size_t total = 0;

	level->count = 0;
	for (struct marker *marker = marking->markers; marker < marking->markers + hc_threads();
	     marker++) {
		total += marker->others.count;
		HC_EACH(id, &marker->others)
			if (!hc_bit_test(marking->scanned, *id))
				HC_PUSH(level, *id);
		marker->others.count = 0;
	}
	return total <= marking->few;
}

// False where it ran out of levels.
static bool mark_by_scanning(struct marking *marking)
{
	enum {
		LEVELS_BEFORE_DEFERRED = 128
	};
	HC_FREE_VEC hc_u32s level = {0};

	for (; marking->levels_left && !hc_cancelled(); marking->levels_left--) {
		// A large block that is waiting may be a table that widens the next level.
		if (marking->levels_left % LEVELS_BEFORE_DEFERRED == 0)
			scan_deferred(marking);
		if (!gather_level(marking, &level)) {
			hc_heap_parallel(marking->heap, "marking", sweep_block, marking);
			marking->sweeps_downwards = !marking->sweeps_downwards;
		} else if (level.count) {
			scan_ids(marking->markers, level.items, level.count);
		} else if (!scan_deferred(marking)) {
			break;
		}
	}
	return marking->levels_left;
}

static void mark_by_edges(struct marking *marking)
{
	size_t count = marking->heap->count;
	uint64_t *unscanned = marking->in_hand;

	scan_deferred(marking);
	memcpy(unscanned, marking->heap->used, hc_bitmap_words(count) * sizeof(uint64_t));
	hc_bitmap_subtract(unscanned, marking->scanned, count);
	if (!marking->edges)
		marking->edges = hc_edges_create(
			marking->roots,
			&(struct hc_edge_rules){unscanned, .weak_slots = marking->rules->weak,
						.passed = marking->passed});
	hc_bitmap_intersect(unscanned, marking->reached, count);
	if (!hc_cancelled())
		hc_edges_spread(marking->edges, !marking->behind_weak, unscanned);
	hc_bitmap_unite(marking->reached, unscanned, count);
}

static uint64_t levels_worth_scanning(const struct hc_heap *heap)
{
	enum {
		BYTES_A_LEVEL = 16384, // a level costs about as much as reading these into edges
		EDGE_BYTES_AN_ID = 16
	};
	uint64_t heap_bytes = 0;

	// Each sweep would read such a core anew. That is still the way where the edges would not
	// fit.
	if (!hc_fits_in_memory(hc_mem_stored(heap->mem)) &&
	    hc_fits_in_memory(heap->count * EDGE_BYTES_AN_ID))
		return 0;
	HC_EACH(region, &heap->regions)
		heap_bytes += hc_range_size(region->range);
	return HC_PAGE + heap_bytes / BYTES_A_LEVEL;
}

static void start_at_roots(struct marking *marking)
{
	const struct hc_roots *roots = marking->roots;
	unsigned kinds = marking->rules->root_kinds;

	HC_EACH(root, &roots->ranges)
		if (kinds >> root->kind & 1)
			HC_PUSH(&marking->markers->deferred, root->range);
	HC_EACH(root, &roots->values) {
		struct hc_link link = {.target = hc_heap_find(marking->heap, root->value),
				       .is_weak = hc_heap_is_header(marking->heap, root->value)};
		if (kinds >> root->kind & 1)
			reach_targets(marking->markers, &link, 1);
	}
}

// Returns what was reached before.
static uint64_t *cross_weak_references(struct marking *marking)
{
	size_t count = marking->heap->count;
	uint64_t *before = hc_bitmap_copy(marking->reached, count);
	HC_FREE uint64_t *behind_weak = HC_TAKE(marking->behind_weak);

	hc_bitmap_subtract(behind_weak, before, count);
	bool has_more = hc_bitmap_next(behind_weak, 0, count) < count ||
			(marking->edges && marking->edges->has_weak);
	HC_EACH_BIT(id, behind_weak, count)
		reach(marking->markers, id);
	if (has_more && !mark_by_scanning(marking))
		mark_by_edges(marking);
	return before;
}

struct hc_marks hc_mark(const struct hc_roots *roots, const struct hc_mark_rules *rules)
{
	const struct hc_heap *heap = roots->heap;
	struct marking marking = {.roots = roots,
				  .heap = heap,
				  .rules = rules,
				  .scanned = hc_bitmap_create(heap->count),
				  .passed = hc_bitmap_create(heap->count),
				  .behind_weak = hc_bitmap_create(heap->count),
				  .in_hand = hc_bitmap_create(heap->count),
				  .few = 2048 + heap->count / 2048,
				  .levels_left = rules->in_order ? 0 : levels_worth_scanning(heap)};
	struct marker *end = marking.markers + hc_threads();

	// What is not in use counts as done from the start.
	hc_bitmap_set_range(marking.scanned, 0, heap->count);
	hc_bitmap_subtract(marking.scanned, heap->used, heap->count);
	marking.reached = hc_bitmap_copy(marking.scanned, heap->count);
	assert(end > marking.markers);
	for (struct marker *marker = marking.markers; marker < end; marker++) {
		marker->marking = &marking;
		marker->scanner = hc_scanner_create(
			&(struct hc_scan_rules){roots, reach_targets, marker, rules->weak,
						marking.passed, &marker->deferred});
	}

	start_at_roots(&marking);
	if (!mark_by_scanning(&marking))
		mark_by_edges(&marking);
	struct hc_marks marks = {marking.reached, cross_weak_references(&marking), marking.passed};
	hc_bitmap_intersect(marks.reached, heap->used, heap->count);
	hc_bitmap_intersect(marks.surely_reached, heap->used, heap->count);
	hc_bitmap_intersect(marks.passed, heap->used, heap->count);

	for (struct marker *marker = marking.markers; marker < end; marker++) {
		hc_scanner_destroy(marker->scanner);
		free(marker->own.items);
		free(marker->others.items);
		free(marker->deferred.items);
	}
	hc_edges_destroy(marking.edges);
	free(marking.pieces.items);
	free(marking.in_hand);
	free(marking.scanned);
	return marks;
}

void hc_marks_deinit(struct hc_marks *marks)
{
	free(marks->reached);
	free(marks->surely_reached);
	free(marks->passed);
}

uint64_t *hc_mark_from(const struct hc_roots *roots, unsigned root_kinds)
{
	struct hc_marks marks = hc_mark(roots, &(struct hc_mark_rules){.root_kinds = root_kinds});
	uint64_t *reached = HC_TAKE(marks.reached);

	hc_marks_deinit(&marks);
	return reached;
}
