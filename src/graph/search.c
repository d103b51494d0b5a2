#include <heapcore/graph/search.h>

#include <heapcore/graph/filter.h>
#include <heapcore/util/work.h>

#include <pthread.h>

enum {
	FRONT = 64,
	PIECE = 1 << 20
};
#define WORTH_SPLITTING (1ULL << 36)
#define UNTAGGED ((1ULL << 48) - 1)

struct search {
	const struct hc_roots *roots;
	const uint64_t *live;
	hc_ranges pieces;
	struct hc_window windows[2];
	pthread_mutex_t lock; // of the results

	hc_sought_list *sought;
	const uint64_t *targets;
	hc_disguised_list *disguised;
};

static bool is_live(const struct search *search, uint64_t slot)
{
	const struct hc_roots *roots = search->roots;
	hc_id holder = hc_heap_find(roots->heap, slot);

	if (holder != HC_NO_ID && hc_bit_test(search->live, holder))
		return !HC_RANGE_FIND(&roots->dead, slot) &&
		       hc_heap_find(roots->heap, slot + roots->heap->mem->word - 1) == holder;
	return HC_RANGE_FIND(&roots->ranges, slot);
}

static void add_pieces(struct search *search, struct hc_range range)
{
	const struct hc_mem *mem = search->roots->heap->mem;

	range.start = hc_align_up(range.start, mem->word);
	HC_EACH_SPAN(span, mem, range) {
		span.range.end = span.range.start + HC_MIN(hc_range_size(span.range), PIECE);
		HC_PUSH(&search->pieces, span.range);
	}
}

static void search_all(struct search *search, const char *phase,
		       void (*task)(void *context, size_t index, unsigned worker))
{
	HC_EACH(root, &search->roots->ranges)
		add_pieces(search, root->range);
	HC_EACH(region, &search->roots->heap->regions)
		add_pieces(search, region->range);
	hc_progress_begin(phase, search->pieces.count);
	hc_parallel(search->pieces.count, task, search);
	free(search->pieces.items);
}

static void find_sought(void *context, size_t index, unsigned worker)
{
	struct search *search = context;
	const struct hc_mem *mem = search->roots->heap->mem;
	struct hc_words words = {.mem = mem, .rest = search->pieces.items[index]};

	(void)worker;
	while (hc_words_next(&words)) {
		uint64_t value = words.value & mem->address_mask;
		struct hc_sought *sought = value - search->windows->start < search->windows->size
						   ? HC_RANGE_FIND(search->sought, value)
						   : NULL;
		if (!sought || hc_range_has(sought->ignored, words.address) ||
		    !is_live(search, words.address))
			continue;
		pthread_mutex_lock(&search->lock);
		if (!sought->slot || words.address < sought->slot)
			sought->slot = words.address;
		sought->is_found = true;
		pthread_mutex_unlock(&search->lock);
	}
	hc_progress_add(1);
}

void hc_search_pointers(const struct hc_roots *roots, const uint64_t *live, hc_sought_list *sought)
{
	const struct hc_core *core = roots->process->core;
	struct search search = {roots, live, .lock = PTHREAD_MUTEX_INITIALIZER, .sought = sought};

	if (!sought->count)
		return;
	search.windows->start = sought->items->range.start;
	search.windows->size = HC_LAST(sought).range.end - sought->items->range.start;
	search_all(&search, "looking for pointers", find_sought);
	// Other registers keep whatever the last call left there.
	HC_EACH(thread, &core->threads) {
		for (unsigned i = 0; i < core->arch->register_count && thread != roots->exiting;
		     i++) {
			struct hc_sought *found = HC_RANGE_FIND(sought, thread->registers[i]);
			if (found && core->arch->preserved >> i & 1)
				found->is_found = true;
		}
	}
}

// Any bytes can look like a disguised pointer by chance, so only the very front of a target counts.
// Below 4 GiB chance is far likelier, and the match must be exact.
static inline void test_word(struct search *search, const struct hc_window *window, uint64_t slot,
			     uint64_t value)
{
	const struct hc_heap *heap = search->roots->heap;
	bool is_aligned = !(slot & (heap->mem->word - 1));
	uint64_t address = is_aligned ? value & UNTAGGED : value;

	if (address - window->start >= window->size || (is_aligned && address == value))
		return;
	hc_id id = hc_heap_find(heap, address);
	if (id == HC_NO_ID || !hc_bit_test(search->targets, id) ||
	    address - hc_heap_get(heap, id).address >= (address >> 32 ? FRONT : 1) ||
	    !is_live(search, slot))
		return;
	pthread_mutex_lock(&search->lock);
	HC_PUSH(search->disguised, {slot, id});
	pthread_mutex_unlock(&search->lock);
}

static void search_window(struct search *search, const struct hc_window *window,
			  struct hc_range piece)
{
	const struct hc_mem *mem = search->roots->heap->mem;
	const struct hc_filter *filter = hc_filter_at(0);
	const struct hc_span *span = HC_RANGE_FIND(&mem->spans, piece.start);
	// The last words of a piece reach into the next.
	uint64_t readable = span->range.end - piece.start, size = hc_range_size(piece);
	const uint8_t *bytes = span->bytes + (piece.start - span->range.start);
	size_t lines = mem->word == 8 && readable >= 8 ? HC_MIN(size, readable - 8) / HC_LINE : 0;

	for (size_t line = 0;
	     (line += filter->find_disguised(bytes + line * HC_LINE, lines - line, window)) < lines;
	     line++)
		for (size_t at = line * HC_LINE; at < (line + 1) * HC_LINE; at++)
			test_word(search, window, piece.start + at, hc_load(bytes + at, 8));
	for (size_t at = lines * HC_LINE; at < size && at + mem->word <= readable; at++)
		test_word(search, window, piece.start + at, hc_load(bytes + at, mem->word));
}

static void find_disguised(void *context, size_t index, unsigned worker)
{
	struct search *search = context;

	(void)worker;
	for (size_t i = 0; i < HC_LENGTH(search->windows) && search->windows[i].size; i++)
		search_window(search, &search->windows[i], search->pieces.items[index]);
	hc_progress_add(1);
}

// The break lies far below the mappings, and one window over both would let random words through.
static void frame_targets(struct search *search)
{
	const struct hc_heap *heap = search->roots->heap;
	struct hc_range all = {0}, widest_gap = {0};

	HC_EACH_ALLOCATION(allocation, heap, search->targets, 0, heap->count) {
		if (!all.end)
			all.start = allocation.address;
		else if (allocation.address >
			 all.end + HC_MAX(hc_range_size(widest_gap), WORTH_SPLITTING))
			widest_gap = (struct hc_range){all.end, allocation.address};
		all.end = allocation.address + FRONT;
	}
	search->windows[0] = (struct hc_window){
		UNTAGGED, all.start, (widest_gap.end ? widest_gap.start : all.end) - all.start};
	search->windows[1] = (struct hc_window){UNTAGGED, widest_gap.end,
						widest_gap.end ? all.end - widest_gap.end : 0};
}

void hc_search_disguised(const struct hc_roots *roots, const uint64_t *live,
			 const uint64_t *targets, hc_disguised_list *out)
{
	struct search search = {roots, live, .lock = PTHREAD_MUTEX_INITIALIZER, .targets = targets,
				.disguised = out};

	frame_targets(&search);
	if (search.windows[0].size)
		search_all(&search, "looking for disguised pointers", find_disguised);
}
