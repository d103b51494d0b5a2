// Marking waits on memory, so it works in whichever of three ways suits the graph at the moment.
//
// While many allocations are pending, threads sweep over them in address order. While few are,
// one thread takes them a level at a time, which spares it the pass over the bitmaps. If that goes
// on for long, as in a shuffled list where each step waits for the one before, the rest of the
// heap is read once into compact edges, and those are followed instead.
#include <heapcore/graph/mark.h>

#include <heapcore/graph/edges.h>
#include <heapcore/graph/filter.h>
#include <heapcore/util/work.h>

enum {
	CANDIDATES = 256,
	DENSE = 256,	// of a block: enough to list where all its allocations lie
	GROUP = 32,	// allocations whose reads are started together
	HEAD = 128,	// of a large allocation: scanned at once, since links tend to come first
	PIECE = 1 << 20 // the rest, and the roots, are scanned in pieces of this size
};

struct scanner {
	struct marking *marking;
	size_t own_from, own_to; // what it reaches among these ids it scans itself
	hc_u32s own;
	hc_u32s others; // the rest of what it reached, as long as that is little
	hc_ranges deferred, parts;
	size_t count;
	uint64_t candidates[2 * CANDIDATES + HC_FILTER_SLACK];
	uint32_t offsets[HC_BLOCK_IDS + 64];
};

struct marking {
	const struct hc_roots *roots;
	const struct hc_heap *heap;
	const struct hc_mark_rules *rules;
	hc_word_filter *filter;
	struct hc_window window;
	unsigned word_shift;
	hc_ranges skipped;
	uint64_t *has_skipped, *reached, *scanned;
	size_t few;
	hc_ranges pieces;
	struct scanner *scanners;
};

static void reach(struct scanner *scanner, hc_id id)
{
	if (!hc_bit_set_shared(scanner->marking->reached, id))
		return;
	if (id - scanner->own_from < scanner->own_to - scanner->own_from)
		HC_PUSH(&scanner->own, id);
	else if (scanner->others.count <= scanner->marking->few)
		HC_PUSH(&scanner->others, id);
}

// In rounds, so that the reads of each overlap.
static void flush(struct scanner *scanner)
{
	const struct marking *marking = scanner->marking;
	const struct hc_region *regions[HC_LENGTH(scanner->candidates)];
	uint64_t *values = scanner->candidates;
	size_t kept = 0, found = 0;

	for (size_t i = 0; i < scanner->count; i++) {
		const struct hc_region *region = hc_heap_region(marking->heap, values[i]);
		if (!region)
			continue;
		if (region->cells)
			__builtin_prefetch(hc_region_cell(region, values[i]));
		regions[kept] = region;
		values[kept++] = values[i];
	}
	for (size_t i = 0; i < kept; i++) {
		hc_id id = hc_region_id(regions[i], values[i]);
		if (id == HC_NO_ID ||
		    (marking->rules->idle_words && hc_region_is_header(regions[i], values[i])))
			continue;
		__builtin_prefetch(&marking->reached[id / 64]);
		values[found++] = id;
	}
	// Whether a target is new is a toss-up, so the known ones are dropped without a branch.
	for (size_t i = kept = 0; i < found; i++) {
		values[kept] = values[i];
		kept += !hc_bit_test(marking->reached, values[kept]);
	}
	for (size_t i = 0; i < kept; i++)
		reach(scanner, values[i]);
	scanner->count = 0;
}

static inline void scan_bytes(struct scanner *scanner, const uint8_t *bytes, uint64_t size)
{
	const struct marking *marking = scanner->marking;

	for (size_t words = size >> marking->word_shift, part; words; words -= part) {
		part = HC_MIN(words, CANDIDATES);
		scanner->count += marking->filter(bytes, part, &marking->window,
						  scanner->candidates + scanner->count);
		if (scanner->count >= CANDIDATES)
			flush(scanner);
		bytes += part << marking->word_shift;
	}
}

static void scan_range(struct scanner *scanner, struct hc_range range)
{
	const struct hc_mem *mem = scanner->marking->heap->mem;

	range.start = hc_align_up(range.start, mem->word);
	HC_EACH_SPAN(span, mem, range)
		scan_bytes(scanner, span.bytes, hc_range_size(span.range));
}

static void scan_in_parts(struct scanner *scanner, struct hc_range range)
{
	scanner->parts.count = 0;
	hc_ranges_subtract(range, &scanner->marking->skipped, &scanner->parts);
	HC_EACH(part, &scanner->parts) {
		uint64_t split = hc_range_size(*part) < HC_SMALLEST_STACK
					 ? part->end
					 : hc_align_down(part->start + HEAD, HEAD / 2);
		scan_range(scanner, (struct hc_range){part->start, split});
		if (split < part->end)
			HC_PUSH(&scanner->deferred, {split, part->end});
	}
}

static void scan_ids(struct scanner *scanner, const hc_id *ids, size_t count)
{
	struct marking *marking = scanner->marking;
	struct hc_allocation group[GROUP], cursor = {0};

	for (size_t done = 0, size; done < count; done += size) {
		size = HC_MIN(count - done, GROUP);
		for (size_t i = 0; i < size; i++) {
			hc_heap_seek(marking->heap, &cursor, ids[done + i]);
			hc_bit_set(marking->scanned, cursor.id);
			group[i] = cursor;
			if (!cursor.bytes)
				continue;
			__builtin_prefetch(cursor.bytes);
			__builtin_prefetch(cursor.bytes + HC_MIN(cursor.size - 1, HC_LINE));
		}
		for (const struct hc_allocation *each = group; each < group + size; each++) {
			if (each->bytes && each->size < HC_SMALLEST_STACK &&
			    !hc_bit_test(marking->has_skipped, each->id))
				scan_bytes(scanner, each->bytes, each->size);
			else
				scan_in_parts(scanner, hc_allocation_range(each));
		}
	}
	flush(scanner);
}

// The same for many ids of one block, whose places have been listed.
static void scan_listed(struct scanner *scanner, const hc_id *ids, size_t count,
			const struct hc_allocation *first)
{
	struct marking *marking = scanner->marking;
	const uint32_t *offsets = scanner->offsets;
	uint64_t gap = first->region->gap;

	for (size_t i = 0, fetched = 0; i < count; i++) {
		for (; fetched < HC_MIN(i + GROUP, count); fetched++) {
			const uint32_t *soon = &offsets[ids[fetched] - first->id];
			uint64_t last = HC_MIN(soon[1] - gap - 1, soon[0] + 2 * HC_LINE);
			__builtin_prefetch(first->bytes + soon[0]);
			__builtin_prefetch(first->bytes + (soon[0] + last) / 2);
			__builtin_prefetch(first->bytes + last);
		}
		uint64_t offset = offsets[ids[i] - first->id],
			 size = offsets[ids[i] - first->id + 1] - offset - gap;
		hc_bit_set(marking->scanned, ids[i]);
		if (size < HC_SMALLEST_STACK && !hc_bit_test(marking->has_skipped, ids[i]))
			scan_bytes(scanner, first->bytes + offset, size);
		else
			scan_in_parts(scanner, (struct hc_range){first->address + offset,
								 first->address + offset + size});
	}
	flush(scanner);
}

static void sweep_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct marking *marking = context;
	struct scanner *scanner = &marking->scanners[worker];
	struct hc_allocation first = {0};
	hc_id ids[HC_BLOCK_IDS];

	scanner->own_from = from;
	scanner->own_to = to;
	for (size_t count = 1; count;) {
		count = 0;
		// Going by the bitmap gives address order, and is worth it for more than a handful.
		if (scanner->own.count && scanner->own.count < GROUP) {
			HC_EACH(id, &scanner->own)
				ids[count++] = *id;
		} else {
			for (size_t word = from / 64; word < (to + 63) / 64; word++)
				for (uint64_t bits = __atomic_load_n(&marking->reached[word],
								     __ATOMIC_RELAXED) &
						     ~marking->scanned[word];
				     bits; bits &= bits - 1)
					ids[count++] = 64 * word + __builtin_ctzll(bits);
		}
		scanner->own.count = 0;
		if (!first.region && count >= DENSE)
			first = hc_heap_list_offsets(marking->heap, from, to, scanner->offsets);
		if (first.region)
			scan_listed(scanner, ids, count, &first);
		else
			scan_ids(scanner, ids, count);
		count = scanner->own.count;
	}
	scanner->own_from = scanner->own_to = 0;
}

static void scan_piece(void *context, size_t index, unsigned worker)
{
	struct marking *marking = context;

	scan_range(&marking->scanners[worker], marking->pieces.items[index]);
	flush(&marking->scanners[worker]);
	hc_progress_add(1);
}

// False where nothing was waiting.
static bool scan_deferred(struct marking *marking)
{
	uint64_t bytes = 0;

	marking->pieces.count = 0;
	for (struct scanner *scanner = marking->scanners;
	     scanner < marking->scanners + hc_threads(); scanner++) {
		HC_EACH(range, &scanner->deferred) {
			HC_EACH_SPAN(span, marking->heap->mem, *range) {
				span.range.end =
					HC_MIN(span.range.end,
					       hc_align_down(span.range.start, PIECE) + PIECE);
				bytes += hc_range_size(span.range);
				HC_PUSH(&marking->pieces, span.range);
			}
		}
		scanner->deferred.count = 0;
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

// Moves what the scanners reached to `level`. False where that is too much to have been kept.
static bool gather_level(struct marking *marking, hc_u32s *level)
{
	size_t total = 0;

	level->count = 0;
	for (struct scanner *scanner = marking->scanners;
	     scanner < marking->scanners + hc_threads(); scanner++) {
		total += scanner->others.count;
		HC_EACH(id, &scanner->others)
			if (!hc_bit_test(marking->scanned, *id))
				HC_PUSH(level, *id);
		scanner->others.count = 0;
	}
	return total <= marking->few;
}

static void weigh(const void *context, const struct hc_link *links, size_t count, bool *weak)
{
	const struct marking *marking = context;

	hc_weigh_links(marking->heap, marking->rules->idle_words, links, count, weak);
}

static void finish_by_edges(struct marking *marking)
{
	size_t count = marking->heap->count;
	HC_FREE uint64_t *unscanned = hc_bitmap_copy(marking->heap->used, count);
	HC_FREE_VEC hc_u32s pending = {0};

	scan_deferred(marking);
	hc_bitmap_subtract(unscanned, marking->scanned, count);
	struct hc_edge_rules rules = {unscanned, marking->rules->idle_words ? weigh : NULL,
				      marking};
	HC_AUTO(hc_edges) *edges = hc_edges_create(marking->roots, &rules);
	HC_EACH_BIT(id, unscanned, count)
		if (hc_bit_test(marking->reached, id))
			HC_PUSH(&pending, id);
	hc_edges_flood(edges, false, &pending, marking->reached);
}

static void mark_from_roots(struct marking *marking)
{
	// A level costs about as much as reading this many bytes into edges.
	enum {
		BYTES_A_LEVEL = 8192,
		LEVELS_BEFORE_DEFERRED = 128,
		EDGE_BYTES_AN_ID = 16
	};
	HC_FREE_VEC hc_u32s level = {0};
	uint64_t heap_bytes = 0;

	HC_EACH(region, &marking->heap->regions)
		heap_bytes += hc_range_size(region->range);
	// Each sweep would read such a core anew. That is still the way where the edges would not
	// fit.
	bool in_order = marking->rules->in_order ||
			(!hc_fits_in_memory(hc_mem_stored(marking->heap->mem)) &&
			 hc_fits_in_memory(marking->heap->count * EDGE_BYTES_AN_ID));
	for (uint64_t levels_left = in_order ? 0 : HC_PAGE + heap_bytes / BYTES_A_LEVEL;
	     levels_left; levels_left--) {
		// A large block that is waiting may be a table that widens the next level.
		if (levels_left % LEVELS_BEFORE_DEFERRED == 0)
			scan_deferred(marking);
		if (!gather_level(marking, &level))
			hc_heap_parallel(marking->heap, "marking", sweep_block, marking);
		else if (level.count)
			scan_ids(marking->scanners, level.items, level.count);
		else if (!scan_deferred(marking))
			return;
		if (hc_cancelled())
			return;
	}
	finish_by_edges(marking);
}

static void list_skipped(struct marking *marking)
{
	const struct hc_heap *heap = marking->heap;

	HC_EACH(range, &marking->roots->dead)
		HC_PUSH(&marking->skipped, *range);
	if (!marking->rules->idle_words)
		return;
	HC_EACH(slot, marking->rules->idle_words) {
		hc_id id = hc_heap_find(heap, *slot);
		if (id != HC_NO_ID)
			hc_bit_set(marking->has_skipped, id);
		HC_PUSH(&marking->skipped, {*slot, *slot + heap->mem->word});
	}
	hc_ranges_normalize(&marking->skipped);
}

uint64_t *hc_mark(const struct hc_roots *roots, const struct hc_mark_rules *rules)
{
	const struct hc_heap *heap = roots->heap;
	struct marking marking = {
		.roots = roots,
		.heap = heap,
		.rules = rules,
		.filter = hc_filter_for(heap->mem->word),
		.window = hc_heap_window(heap),
		.word_shift = __builtin_ctz(heap->mem->word),
		.has_skipped = hc_bitmap_create(heap->count),
		.scanned = hc_bitmap_create(heap->count),
		.few = 2048 + heap->count / 2048,
		.scanners = hc_alloc(hc_threads(), sizeof(struct scanner)),
	};

	// What is not in use counts as done from the start.
	hc_bitmap_set_range(marking.scanned, 0, heap->count);
	hc_bitmap_subtract(marking.scanned, heap->used, heap->count);
	marking.reached = hc_bitmap_copy(marking.scanned, heap->count);
	for (unsigned i = 0; i < hc_threads(); i++)
		marking.scanners[i].marking = &marking;
	list_skipped(&marking);
	HC_EACH(root, &roots->ranges)
		if (rules->root_kinds >> root->kind & 1)
			hc_ranges_subtract(root->range, &marking.skipped,
					   &marking.scanners->deferred);
	HC_EACH(root, &roots->values)
		if (rules->root_kinds >> root->kind & 1 &&
		    !(rules->idle_words && hc_heap_is_header(heap, root->value)))
			reach(marking.scanners, hc_heap_find(heap, root->value));
	mark_from_roots(&marking);

	hc_bitmap_intersect(marking.reached, heap->used, heap->count);
	for (struct scanner *scanner = marking.scanners; scanner < marking.scanners + hc_threads();
	     scanner++) {
		free(scanner->own.items);
		free(scanner->others.items);
		free(scanner->deferred.items);
		free(scanner->parts.items);
	}
	free(marking.scanners);
	free(marking.pieces.items);
	free(marking.skipped.items);
	free(marking.has_skipped);
	free(marking.scanned);
	return marking.reached;
}
