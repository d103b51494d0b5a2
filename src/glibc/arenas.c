// Finds arenas without symbols.
//
// No size maps to the last bin, so it is always empty: both of its links name the bin itself. That
// mark gives away a main arena in a library's data. Secondary arenas sit behind the header of a
// heap, and heaps start at aligned addresses. Neither search follows a pointer, so a damaged one
// loses nothing; the ring of arenas and the totals serve as checks.
#include "glibc/malloc.h"

#include <heapcore/util/text.h>

enum {
	NONCONTIGUOUS = 2,
	MOST_MAIN_ARENAS = 64,
	LARGEST_HEAP_HEADER = 64
};

static const struct hc_arena_layout layouts[] = {
	{.word = 8, .top_at = 96, .fast_bins = 10, .alignment = 16},		     // 2.27 to 2.42
	{.word = 8, .top_at = 88, .fast_bins = 10, .alignment = 16, .is_old = true}, // to 2.26
	{.word = 8, .top_at = 8, .alignment = 16},				     // from 2.43
	{.word = 4, .top_at = 56, .fast_bins = 11, .alignment = 16},		     // 2.27 to 2.42
	{.word = 4, .top_at = 52, .fast_bins = 11, .alignment = 16, .is_old = true}, // 2.26
	{.word = 4, .top_at = 48, .fast_bins = 10, .alignment = 8, .is_old = true},  // to 2.25
	{.word = 4, .top_at = 8, .alignment = 16},				     // from 2.43
};

static uint64_t next_field(uint64_t top_field, uint64_t word)
{
	return top_field + (2 + 2 * BIN_COUNT) * word + BINMAP_SIZE;
}

static bool is_bin_empty(const struct hc_mem *mem, uint64_t top_field, unsigned bin)
{
	uint64_t head = hc_bin_head(top_field, bin, mem->word);

	return hc_mem_peek(mem, head + 2 * mem->word) == head &&
	       hc_mem_peek(mem, head + 3 * mem->word) == head;
}

// Nearly all bins are empty or closed rings, also in a damaged arena.
static bool has_bins(const struct hc_mem *mem, uint64_t top_field)
{
	enum {
		TOLERATED = 16
	};
	unsigned broken = 0;

	for (unsigned bin = 1; bin < BIN_COUNT && broken <= TOLERATED; bin++) {
		uint64_t head = hc_bin_head(top_field, bin, mem->word), back;
		uint64_t first = hc_mem_peek(mem, head + 2 * mem->word);
		broken +=
			!first || (hc_mem_word(mem, first + 3 * mem->word, &back) && back != head);
	}
	return broken <= TOLERATED;
}

static const struct hc_arena_layout *layout_with_top_at(uint64_t word, uint64_t top_at)
{
	for (size_t i = 0; i < HC_LENGTH(layouts); i++)
		if (layouts[i].word == word && layouts[i].top_at == top_at)
			return &layouts[i];
	return NULL;
}

// A wrong guess at the layout shifts the last bin onto the binmap, or onto an earlier bin.
static const struct hc_arena_layout *layout_of(const struct hc_mem *mem, uint64_t arena)
{
	const struct hc_arena_layout *best = NULL;

	for (size_t i = 0; i < HC_LENGTH(layouts); i++)
		if (layouts[i].word == mem->word && (!best || layouts[i].top_at > best->top_at) &&
		    is_bin_empty(mem, arena + layouts[i].top_at, BIN_COUNT))
			best = &layouts[i];
	return best;
}

static void adopt_layout(struct hc_glibc *glibc, const struct hc_arena_layout *layout)
{
	glibc->layout = layout;
	glibc->alignment = layout->alignment;
}

// After `next` come next_free (not in some builds to 2.18), attached_threads (from 2.23, and in
// enterprise builds), system_mem and max_system_mem.
static uint64_t find_system_mem(const struct hc_glibc *glibc, uint64_t next_at)
{
	uint64_t word = glibc->word;
	uint64_t first = hc_mem_peek(glibc->mem, next_at + word);
	uint64_t second = hc_mem_peek(glibc->mem, next_at + 2 * word);

	if (!glibc->layout->is_old || second < HC_PAGE ||
	    (second % HC_PAGE && second < 16 * HC_PAGE))
		return next_at + 3 * word;
	bool first_is_size = first && first <= second && !layout_of(glibc->mem, first);
	return next_at + (first_is_size ? 1 : 2) * word;
}

static struct hc_glibc_arena read_arena(const struct hc_glibc *glibc, uint64_t address)
{
	const struct hc_mem *mem = glibc->mem;
	uint64_t top_field = address + glibc->layout->top_at,
		 next_at = next_field(top_field, mem->word);
	uint64_t system_mem_at = find_system_mem(glibc, next_at);

	return (struct hc_glibc_arena){
		.address = address,
		.size = system_mem_at + 2 * mem->word - address,
		.is_locked = hc_mem_peek32(mem, address),
		.is_contiguous = !(hc_mem_peek32(mem, address + 4) & NONCONTIGUOUS),
		.top = hc_mem_peek(mem, top_field),
		.next = hc_mem_peek(mem, next_at),
		.system_mem = hc_mem_peek(mem, system_mem_at),
		.system_mem_at = system_mem_at,
	};
}

static uint64_t heap_alignment(uint64_t word)
{
	return word == 8 ? 8 << 20 : 1 << 20; // with huge pages; otherwise 64 MiB on 64 bits
}

// struct heap_info { arena, previous heap, size, size made writable, ... }. Returns the arena.
static uint64_t arena_of_heap(const struct hc_mem *mem, uint64_t base)
{
	uint64_t arena = hc_mem_peek(mem, base), header = arena % heap_alignment(mem->word);
	uint64_t size = hc_mem_peek(mem, base + 2 * mem->word);
	uint64_t writable = hc_mem_peek(mem, base + 3 * mem->word);

	if (header < 4 * mem->word || header > LARGEST_HEAP_HEADER || !size || size % HC_PAGE ||
	    size > writable || writable > 1ULL << 32 || hc_mem_peek(mem, arena - header) != arena)
		return 0;
	return arena;
}

static void claim_heap(struct hc_glibc *glibc, uint64_t base, uint32_t arena)
{
	uint64_t end = base + hc_mem_peek(glibc->mem, base + 2 * glibc->word);
	uint64_t writable_end = base + hc_mem_peek(glibc->mem, base + 3 * glibc->word);
	const struct hc_segment *reserve = hc_mem_segment(glibc->mem, writable_end);
	uint64_t limit = hc_align_up(writable_end, glibc->word == 8 ? 64 << 20 : 1 << 20);

	if (reserve && !(reserve->flags & HC_WRITE))
		writable_end = HC_MIN(reserve->range.end, limit);
	HC_PUSH(&glibc->heap->claims, {{end, writable_end}, HC_CLAIM_RESERVE, arena});
}

static void add_heap(struct hc_glibc *glibc, struct hc_map *index_of, uint64_t base,
		     uint64_t address)
{
	const uint64_t *known = hc_map_find(index_of, address);
	uint32_t index = known ? *known : glibc->arenas.count;

	if (!known) {
		HC_PUSH(&glibc->arenas, read_arena(glibc, address));
		*hc_map_at(index_of, address) = index;
	}
	const struct hc_glibc_arena *arena = &glibc->arenas.items[index];
	uint64_t header = address % heap_alignment(glibc->word);
	uint64_t first = base + header + (base + header == address ? arena->size : 0);
	uint64_t size = hc_mem_peek(glibc->mem, base + 2 * glibc->word);
	HC_PUSH(&glibc->runs, {.memory = {base, base + size},
			       .first = hc_chunk_at_or_after(glibc, first),
			       .arena = index});
	claim_heap(glibc, base, index);
}

static void probe_heaps(struct hc_glibc *glibc, hc_u64s *bases)
{
	const struct hc_mem *mem = glibc->mem;
	uint64_t step = heap_alignment(mem->word), taken = 0;

	HC_EACH(span, &mem->spans) {
		for (uint64_t base = hc_align_up(span->range.start, step);
		     hc_range_has(span->range, base); base += step) {
			uint64_t arena = base < taken ? 0 : arena_of_heap(mem, base);
			const struct hc_arena_layout *layout = arena ? layout_of(mem, arena) : NULL;
			if (!layout || (glibc->layout && layout != glibc->layout))
				continue;
			adopt_layout(glibc, layout);
			HC_PUSH(bases, base);
			taken = base + hc_mem_peek(mem, base + 2 * mem->word);
		}
	}
}

// Notes the heaps that lead from the arena's top back to the arena, if they are all that it counts.
static void confirm_heaps(const struct hc_glibc *glibc, const hc_u64s *bases, uint64_t address,
			  struct hc_map *confirmed)
{
	struct hc_glibc_arena arena = read_arena(glibc, address);
	HC_FREE_VEC hc_u64s chain = {0};
	uint64_t total = 0;

	for (uint64_t within = arena.top; within;) {
		size_t index = HC_COUNT_UP_TO(bases, within);
		uint64_t base = index ? bases->items[index - 1] : 0;
		if (!base || hc_mem_peek(glibc->mem, base) != address || total > arena.system_mem ||
		    chain.count == bases->count)
			return;
		HC_PUSH(&chain, base);
		total += hc_mem_peek(glibc->mem, base + 2 * glibc->word);
		within = hc_mem_peek(glibc->mem, base + glibc->word);
	}
	if (total != arena.system_mem)
		return;
	hc_map_at(confirmed, address);
	HC_EACH(base, &chain)
		hc_map_at(confirmed, *base);
}

// A copy of a heap's first page names the arena too, but the arena has no use for it.
static void drop_copies(const struct hc_glibc *glibc, hc_u64s *bases)
{
	HC_AUTO_MAP confirmed = {0};
	size_t kept = 0;

	HC_EACH(base, bases)
		if (hc_mem_peek(glibc->mem, *base) - *base <= LARGEST_HEAP_HEADER)
			confirm_heaps(glibc, bases, hc_mem_peek(glibc->mem, *base), &confirmed);
	HC_EACH(base, bases)
		if (hc_map_find(&confirmed, *base) ||
		    !hc_map_find(&confirmed, hc_mem_peek(glibc->mem, *base)))
			bases->items[kept++] = *base;
	bases->count = kept;
}

// .data and .bss, which is wider than a module's known data where its headers are absent.
static struct hc_range data_around(const struct hc_core *core, uint64_t address)
{
	const struct hc_module *module = hc_core_module(core, address);
	const struct hc_segment *segment = hc_mem_segment(&core->mem, address);

	if (module && module->has_headers)
		return module->data;
	if (!segment)
		return (struct hc_range){0};
	const struct hc_segment *bss = hc_mem_segment(&core->mem, segment->range.end);
	return (struct hc_range){segment->range.start, (bss ? bss : segment)->range.end};
}

static void add_main_arena(struct hc_glibc *glibc, uint64_t top_field)
{
	uint64_t next = hc_mem_peek(glibc->mem, next_field(top_field, glibc->word));
	const struct hc_arena_layout *own = layout_with_top_at(glibc->word, top_field - next);

	if (!glibc->layout && !own) {
		hc_caveats_gap(glibc->caveats,
			       "malloc's state at 0x%" PRIx64
			       " has an unknown layout or is damaged; "
			       "glibc 2.12 to 2.44 are supported, so try a newer heapcore",
			       top_field);
		return;
	}
	if (!glibc->layout)
		adopt_layout(glibc, own);
	struct hc_glibc_arena arena = read_arena(glibc, top_field - glibc->layout->top_at);
	arena.is_main = true;
	arena.data = data_around(glibc->core, top_field);
	HC_PUSH(&glibc->arenas, arena);
}

// Until the first malloc, releases to 2.41 leave all but `next` zero.
static bool is_untouched_arena(const struct hc_mem *mem, uint64_t top_field, uint64_t next)
{
	const struct hc_arena_layout *layout = layout_with_top_at(mem->word, top_field - next);
	struct hc_words words = {.mem = mem, .rest = {next, next_field(top_field, mem->word)}};

	while (layout && hc_words_next(&words))
		if (words.value)
			return false;
	return layout;
}

// Any empty bin bears the mark, so what follows it must be no bin, and `next` must be an arena.
// Other allocators of dlmalloc's family have such bins too, but no such ring.
static bool is_main_arena(const struct hc_glibc *glibc, uint64_t top_field)
{
	const struct hc_mem *mem = glibc->mem;
	uint64_t word = mem->word, next = hc_mem_peek(mem, next_field(top_field, word));
	uint64_t beyond = hc_bin_head(top_field, BIN_COUNT + 1, word);
	uint64_t heap = hc_align_down(top_field, heap_alignment(word));

	if (!is_bin_empty(mem, top_field, BIN_COUNT) ||
	    (top_field - heap < HC_PAGE && arena_of_heap(mem, heap)))
		return false;
	if (layout_with_top_at(word, top_field - next) &&
	    layout_of(mem, next) == layout_with_top_at(word, top_field - next))
		return has_bins(mem, top_field);
	// With `next` damaged or cut off, only the end of the bins is left to go by.
	uint64_t first_beyond = hc_mem_peek(mem, beyond + 2 * word);
	bool in_libc = hc_module_is_libc(hc_core_module(glibc->core, top_field));
	bool in_ring =
		next && arena_of_heap(mem, hc_align_down(next, heap_alignment(word))) == next;
	return (in_ring || (in_libc && !hc_mem_segment(mem, first_beyond))) &&
	       has_bins(mem, top_field);
}

static void search_main_arenas(struct hc_glibc *glibc, struct hc_range range)
{
	const struct hc_mem *mem = glibc->mem;
	uint64_t word = mem->word, last_bin = 2 * BIN_COUNT * word, next_at = next_field(0, word);
	struct hc_words words = {.mem = mem, .rest = range};

	while (hc_words_next(&words) && glibc->arenas.count < MOST_MAIN_ARENAS) {
		uint64_t behind = words.address - words.value, top_field = words.address - last_bin;
		if (behind > next_at && behind <= next_at + layouts[0].top_at &&
		    is_untouched_arena(mem, words.address - next_at, words.value))
			add_main_arena(glibc, words.address - next_at);
		else if (behind == 2 * word && is_main_arena(glibc, top_field))
			add_main_arena(glibc, top_field);
	}
}

// Each arena's `next` must be an arena, once the thread that makes it has linked it in.
static void check_ring(struct hc_glibc *glibc)
{
	HC_AUTO_MAP known = {0};
	HC_AUTO_MAP linked = {0};

	HC_EACH(arena, &glibc->arenas) {
		hc_map_at(&known, arena->address);
		hc_map_at(&linked, arena->next);
	}
	HC_EACH(arena, &glibc->arenas) {
		if (!arena->is_main && !arena->next && !hc_map_find(&linked, arena->address))
			arena->is_locked = true;
		else if (!hc_map_find(&known, arena->next) && !glibc->core->missing_bytes)
			hc_caveats_gap(glibc->caveats,
				       "the arena at 0x%" PRIx64 " links to one at 0x%" PRIx64
				       " that is damaged or not in the core; take the core again",
				       arena->address, arena->next);
	}
}

static bool knows_all_data(const struct hc_core *core)
{
	HC_EACH(module, &core->modules)
		if (!module->has_headers)
			return false;
	return hc_core_executable(core) && core->mappings.count;
}

void hc_glibc_find_arenas(struct hc_glibc *glibc)
{
	const struct hc_core *core = glibc->core;
	HC_FREE_VEC hc_u64s bases = {0};
	HC_AUTO_MAP index_of = {0};

	probe_heaps(glibc, &bases);
	drop_copies(glibc, &bases);
	HC_EACH(module, &core->modules)
		search_main_arenas(glibc, module->data);
	if (!glibc->arenas.count && !knows_all_data(core))
		HC_EACH(segment, &core->mem.segments)
			if (segment->flags & HC_WRITE)
				search_main_arenas(glibc, segment->range);
	HC_EACH(base, &bases)
		add_heap(glibc, &index_of, *base, hc_mem_peek(glibc->mem, *base));
	check_ring(glibc);
}
