// Works in three rounds over a batch, so that the reads of each round overlap: it keeps the words
// that lie within the heap's bounds, finds their regions, and turns them into ids.
#include <heapcore/graph/links.h>

#include <heapcore/graph/filter.h>
#include <heapcore/util/work.h>

enum {
	STRETCH = HC_SMALLEST_STACK / 2, // the most bytes that are read in one go
	FULL = HC_LINK_BATCH - HC_SMALLEST_STACK / 8,
	OFFSET_BITS = 16,
	HEAD = 128,  // of a large allocation: never deferred, since links tend to come first
	AHEAD = 16,  // allocations whose reads are started early
	DENSE = 256, // of a block of ids: enough to list where all its allocations lie
	POLL_EVERY = 1 << 20
};

// Some bytes of one source.
struct stretch {
	struct hc_range source_range;
	uint64_t address;
	const uint8_t *bytes;
	hc_id source;
	bool may_be_weak;
};

struct hc_scanner {
	struct hc_scan_rules rules;
	const struct hc_heap *heap;
	struct hc_window window;
	unsigned word;
	hc_ranges live;

	hc_precise_references precise;
	size_t placed_from; // the first id in `places`; SIZE_MAX where there is none

	size_t stretch_count, count, link_count;
	struct stretch stretches[HC_LINK_BATCH + 1];
	uint32_t candidates[HC_LINK_BATCH + 1]; // a stretch's index, above an offset into it
	const struct hc_region *regions[HC_LINK_BATCH];
	struct hc_link links[HC_LINK_BATCH];

	struct hc_offset_table places;
	hc_id ids[HC_BLOCK_IDS];
};

struct hc_weak_slots hc_weak_slots_create(const struct hc_heap *heap, hc_u64s slots)
{
	struct hc_weak_slots weak = {slots, hc_bitmap_create(heap->count)};

	HC_SORT(&weak.slots, hc_compare_u64);
	HC_EACH(slot, &slots) {
		hc_id holder = hc_heap_find(heap, *slot);
		if (holder != HC_NO_ID)
			hc_bit_set(weak.holders, holder);
	}
	return weak;
}

void hc_weak_slots_deinit(struct hc_weak_slots *weak)
{
	free(weak->slots.items);
	free(weak->holders);
}

struct hc_scanner *hc_scanner_create(const struct hc_scan_rules *rules)
{
	// Clearing all of it would cost more than most scans.
	struct hc_scanner *scanner = hc_realloc(NULL, 1, sizeof(*scanner));

	memset(scanner, 0, offsetof(struct hc_scanner, stretches));
	scanner->rules = *rules;
	if (rules->weak && !rules->weak->slots.count)
		scanner->rules.weak = NULL;
	scanner->heap = rules->roots->heap;
	scanner->window = hc_heap_window(scanner->heap);
	scanner->word = scanner->heap->mem->word;
	scanner->placed_from = SIZE_MAX;
	return scanner;
}

void hc_scanner_destroy(struct hc_scanner *scanner)
{
	if (!scanner)
		return;
	free(scanner->live.items);
	free(scanner->precise.items);
	free(scanner);
}

static void note_passed(const struct hc_scanner *scanner, uint64_t value)
{
	hc_id before = hc_heap_find(scanner->heap, value - 1);

	if (before != HC_NO_ID)
		hc_bit_set_shared(scanner->rules.passed, before);
}

static bool is_weak_slot(const struct hc_weak_slots *weak, uint64_t slot)
{
	size_t before = HC_COUNT_UP_TO(&weak->slots, slot);

	return before && weak->slots.items[before - 1] == slot;
}

static void deliver(struct hc_scanner *scanner)
{
	if (scanner->link_count)
		scanner->rules.visit(scanner->rules.context, scanner->links, scanner->link_count);
	scanner->link_count = 0;
}

// In a region with a bitmap. A start lies in no gap, which spares hc_region_id() its first half.
static inline hc_id id_of_start(const struct hc_region *region, uint64_t address)
{
	const struct hc_cell *cell = hc_region_cell(region, address);
	uint64_t granule = (address - region->range.start) >> region->shift;

	return region->first_id + cell->rank +
	       __builtin_popcount(cell->starts & ((1U << granule % 32) - 1));
}

static void resolve_candidates(struct hc_scanner *scanner)
{
	if (scanner->link_count + scanner->count > HC_LINK_BATCH)
		deliver(scanner);

	const struct hc_heap *heap = scanner->heap;
	uint64_t mask = scanner->window.mask, values[HC_LINK_BATCH];
	size_t count = scanner->count, kept = scanner->link_count;
	unsigned word = scanner->word;

	for (size_t i = 0; i < count; i++) {
		uint32_t candidate = scanner->candidates[i];
		values[i] = mask & hc_load(scanner->stretches[candidate >> OFFSET_BITS].bytes +
						   (uint16_t)candidate,
					   word);
		const struct hc_region *region = hc_heap_region(heap, values[i]);
		if (region && region->cells)
			__builtin_prefetch(hc_region_cell(region, values[i]));
		scanner->regions[i] = region;
	}
	for (size_t i = 0; i < count; i++) {
		const struct hc_region *region = scanner->regions[i];
		const struct stretch *stretch =
			&scanner->stretches[scanner->candidates[i] >> OFFSET_BITS];
		uint64_t value = values[i],
			 slot = stretch->address + (uint16_t)scanner->candidates[i];
		if (!region)
			continue;
		bool is_to_start = hc_region_starts_at(region, value);
		hc_id target = is_to_start && region->cells ? id_of_start(region, value)
							    : hc_region_id(region, value);
		if (target == HC_NO_ID) {
			if (scanner->rules.passed)
				note_passed(scanner, value);
			continue;
		}
		bool is_weak = (!is_to_start && hc_region_is_header(region, value)) ||
			       (stretch->may_be_weak && is_weak_slot(scanner->rules.weak, slot));
		scanner->links[kept++] = (struct hc_link){
			stretch->source_range, slot,   value, stretch->source, target,
			is_to_start,	       is_weak};
	}
	scanner->count = scanner->stretch_count = 0;
	scanner->link_count = kept;
}

static void flush(struct hc_scanner *scanner)
{
	resolve_candidates(scanner);
	deliver(scanner);
}

// A runtime knows which words of its objects are references.
static void add_precise(struct hc_scanner *scanner, const struct hc_allocation *object)
{
	resolve_candidates(scanner);
	scanner->precise.count = 0;
	hc_heap_references(scanner->heap, object, &scanner->precise);
	HC_EACH(reference, &scanner->precise) {
		const struct hc_region *region = hc_heap_region(scanner->heap, reference->value);
		hc_id target = region ? hc_region_id(region, reference->value) : HC_NO_ID;
		if (target == HC_NO_ID)
			continue;
		if (scanner->link_count == HC_LINK_BATCH)
			deliver(scanner);
		scanner->links[scanner->link_count++] =
			(struct hc_link){hc_allocation_range(object),
					 reference->slot ?: object->address,
					 reference->value,
					 object->id,
					 target,
					 .is_to_start = true};
	}
}

// Without a branch, since pointers and other words alternate unpredictably.
static inline size_t keep_candidates(const struct hc_scanner *scanner, const uint8_t *bytes,
				     uint64_t size, uint32_t *out, unsigned word)
{
	struct hc_window window = scanner->window;
	uint32_t first = scanner->stretch_count << OFFSET_BITS;
	size_t kept = 0;

	for (uint32_t at = 0; at + word <= size; at += word) {
		out[kept] = first + at;
		kept += (hc_load(bytes + at, word) & window.mask) - window.start < window.size;
	}
	return kept;
}

static inline void add_stretch(struct hc_scanner *scanner, struct stretch stretch, uint64_t size)
{
	uint32_t *out = scanner->candidates + scanner->count;
	size_t kept = scanner->word == 8 ? keep_candidates(scanner, stretch.bytes, size, out, 8)
					 : keep_candidates(scanner, stretch.bytes, size, out, 4);

	scanner->stretches[scanner->stretch_count] = stretch;
	scanner->stretch_count += kept > 0;
	scanner->count += kept;
	if (scanner->count >= FULL)
		flush(scanner);
}

// Large blocks seldom hold pointers, so vector code passes over the stretches that have none.
static void add_range(struct hc_scanner *scanner, struct stretch stretch, struct hc_range range)
{
	const struct hc_filter *filter = hc_filter_at(0);
	struct hc_window window = scanner->window;

	range.start = hc_align_up(range.start, scanner->word);
	HC_EACH_SPAN(span, scanner->heap->mem, range) {
		span.range.end = span.range.start + HC_MIN(hc_range_size(span.range), POLL_EVERY);
		if (hc_cancelled())
			return;
		for (uint64_t at = 0, size = hc_range_size(span.range); at < size; at += STRETCH) {
			if (scanner->word == 8)
				at += HC_LINE * filter->skip_lines(span.bytes + at,
								   (size - at) / HC_LINE, &window);
			stretch.address = span.range.start + at;
			stretch.bytes = span.bytes + at;
			add_stretch(scanner, stretch, HC_MIN(size - at, STRETCH));
		}
	}
}

// Only a large allocation can hold a stack, and so dead words.
static void add_large(struct hc_scanner *scanner, struct stretch stretch)
{
	hc_ranges *deferred = scanner->rules.deferred;

	scanner->live.count = 0;
	hc_ranges_subtract(stretch.source_range, &scanner->rules.roots->dead, &scanner->live);
	HC_EACH(part, &scanner->live) {
		uint64_t split = deferred && hc_range_size(*part) >= HC_SMALLEST_STACK
					 ? hc_align_down(part->start + HEAD, HC_LINE)
					 : part->end;
		add_range(scanner, stretch, (struct hc_range){part->start, split});
		if (deferred && split < part->end)
			HC_PUSH(deferred, {split, part->end});
	}
}

static inline void add_allocation(struct hc_scanner *scanner, hc_id id, uint64_t address,
				  uint64_t size, const uint8_t *bytes)
{
	const struct hc_weak_slots *weak = scanner->rules.weak;
	struct stretch stretch = {{address, address + size},
				  address,
				  bytes,
				  id,
				  weak && hc_bit_test(weak->holders, id)};

	if (scanner->heap->precise && hc_bit_test(scanner->heap->precise, id))
		add_precise(scanner,
			    &(struct hc_allocation){id, address, size, bytes,
						    hc_heap_region(scanner->heap, address)});
	else if (bytes && size <= STRETCH)
		add_stretch(scanner, stretch, size);
	else
		add_large(scanner, stretch);
}

static void add_scattered(struct hc_scanner *scanner, const hc_id *ids, size_t count)
{
	struct hc_allocation group[2 * AHEAD], cursor = {0};

	for (size_t done = 0, size; done < count; done += size) {
		size = HC_MIN(count - done, HC_LENGTH(group));
		for (size_t i = 0; i < size; i++) {
			hc_heap_seek(scanner->heap, &cursor, ids[done + i]);
			group[i] = cursor;
			if (!cursor.bytes)
				continue;
			__builtin_prefetch(cursor.bytes);
			__builtin_prefetch(cursor.bytes + HC_MIN(cursor.size - 1, HC_LINE));
		}
		for (const struct hc_allocation *each = group; each < group + size; each++)
			add_allocation(scanner, each->id, each->address, each->size, each->bytes);
	}
}

static void add_listed(struct hc_scanner *scanner, const hc_id *ids, size_t count)
{
	const struct hc_offset_table *places = &scanner->places;

	for (size_t i = 0; i < count; i++) {
		size_t now = ids[i] - scanner->placed_from,
		       soon = ids[HC_MIN(i + AHEAD, count - 1)] - scanner->placed_from;
		__builtin_prefetch(places->bytes + places->offsets[soon]);
		__builtin_prefetch(places->bytes + places->offsets[soon] + HC_LINE);
		add_allocation(scanner, ids[i], places->address + places->offsets[now],
			       places->sizes[now], places->bytes + places->offsets[now]);
	}
}

void hc_scan_ids(struct hc_scanner *scanner, const hc_id *ids, size_t count)
{
	add_scattered(scanner, ids, count);
	flush(scanner);
}

static void add_block(struct hc_scanner *scanner, const uint64_t *members, size_t from, size_t to)
{
	size_t first = hc_align_down(from, HC_BLOCK_IDS), count = 0;

	for (size_t word = from / 64; word < (to + 63) / 64; word++) {
		for (uint64_t bits = __atomic_load_n(&members[word], __ATOMIC_RELAXED); bits;
		     bits &= bits - 1) {
			scanner->ids[count] = 64 * word + __builtin_ctzll(bits);
			count += scanner->ids[count] - from < to - from;
		}
	}
	if (scanner->placed_from != first && count >= DENSE) {
		size_t end = HC_MIN(first + HC_BLOCK_IDS, scanner->heap->count);
		scanner->placed_from =
			hc_offset_table_fill(&scanner->places, scanner->heap, first, end)
				? first
				: SIZE_MAX;
	}
	(scanner->placed_from == first ? add_listed : add_scattered)(scanner, scanner->ids, count);
}

void hc_scan_members(struct hc_scanner *scanner, const uint64_t *members, size_t from, size_t to)
{
	for (size_t end; from < to && !hc_cancelled(); from = end) {
		end = HC_MIN(hc_align_down(from, HC_BLOCK_IDS) + HC_BLOCK_IDS, to);
		add_block(scanner, members, from, end);
	}
	flush(scanner);
}

void hc_scan_range(struct hc_scanner *scanner, struct hc_range range)
{
	const struct hc_weak_slots *weak = scanner->rules.weak;
	bool has_weak_slot = weak && HC_COUNT_UP_TO(&weak->slots, range.end - 1) >
					     HC_COUNT_UP_TO(&weak->slots, range.start - 1);

	add_range(scanner, (struct stretch){.source = HC_NO_ID, .may_be_weak = has_weak_slot},
		  range);
	flush(scanner);
}

void hc_scan_links(const struct hc_roots *roots, const uint64_t *members, size_t from, size_t to,
		   hc_link_visitor *visit, void *context)
{
	HC_AUTO(hc_scanner) *scanner =
		hc_scanner_create(&(struct hc_scan_rules){roots, visit, .context = context});

	hc_scan_members(scanner, members, from, to);
}

void hc_weigh_links(const hc_u64s *spare_words, const struct hc_link *links, size_t count,
		    bool *weak)
{
	struct hc_range clear = {0}; // it has no spare word

	for (size_t i = 0; i < count; i++) {
		weak[i] = links[i].is_weak;
		if (hc_range_has(clear, links[i].slot))
			continue;
		size_t before = HC_COUNT_UP_TO(spare_words, links[i].slot);
		clear.start = before ? spare_words->items[before - 1] + 1 : 0;
		clear.end = before < spare_words->count ? spare_words->items[before] : UINT64_MAX;
		weak[i] |= clear.start == links[i].slot + 1;
	}
}
