// Finds struct malloc_par, for the start of the main heap and the totals of mapped chunks.
//
//     trim_threshold, top_pad, mmap_threshold, arena_test, arena_max, [huge page sizes],
//     int n_mmaps, n_mmaps_max, max_n_mmaps, no_dyn_threshold; ... mmapped_mem, ... sbrk_base
//
// All of it can be tuned, so a candidate is scored, not matched.
#include "glibc/malloc.h"

enum {
	DEFAULT_MMAPS_MAX = 65536,
	ENOUGH = 2,
	CERTAIN = 7
};

// Offsets from n_mmaps.
static const struct parameters_layout {
	unsigned word, mapped_at, sbrk_base_at;
} layouts[] = {
	{8, 20, 36}, // from 2.35
	{8, 16, 32}, // 2.24 to 2.34
	{8, 16, 40}, // 2.15 to 2.23
	{8, 24, 48}, // to 2.14
	{4, 16, 24}, {4, 16, 28}, {4, 20, 32},
};

static bool starts_heap(const struct hc_glibc *glibc, uint64_t address)
{
	uint64_t size_word = hc_chunk_size_word(glibc, hc_chunk_at_or_after(glibc, address));

	return (size_word & FLAG_BITS) == PREV_INUSE &&
	       hc_chunk_size(size_word) >= glibc->smallest &&
	       !hc_core_mapping(glibc->core, address);
}

static unsigned score(const struct hc_glibc *glibc, uint64_t at,
		      const struct parameters_layout *layout, uint64_t expected)
{
	const struct hc_mem *mem = glibc->mem;
	uint64_t base = hc_mem_peek(mem, at + layout->sbrk_base_at);
	uint64_t mapped = hc_mem_peek(mem, at + layout->mapped_at);
	uint32_t count = hc_mem_peek32(mem, at);
	bool has_default_limit = hc_mem_peek32(mem, at + 4) == DEFAULT_MMAPS_MAX;

	if ((at + layout->mapped_at) % mem->word || count > hc_mem_peek32(mem, at + 8) + 64 ||
	    hc_mem_peek32(mem, at + 12) > 1 || mapped % (2 * mem->word) ||
	    (base && !hc_mem_segment(mem, base)))
		return 0;
	unsigned points = has_default_limit ? 2 : 0;
	if (base && base == expected)
		points += 4;
	else if (base && starts_heap(glibc, base))
		points += 1 + !expected;
	return points + (points >= ENOUGH && !count == !mapped);
}

// The threshold lies two words before arena_test, whose default is 8, or 2 on 32 bits.
static uint64_t find_threshold(const struct hc_mem *mem, uint64_t at)
{
	for (unsigned back = 2; back <= 6; back++) {
		uint64_t test_at = hc_align_down(at, mem->word) - back * mem->word;
		uint64_t threshold = hc_mem_peek(mem, test_at - mem->word);
		if (hc_mem_peek(mem, test_at) == (mem->word == 8 ? 8 : 2) && threshold >= HC_PAGE)
			return threshold;
	}
	return 0;
}

struct parameters_match {
	const struct parameters_layout *layout;
	uint64_t at;
	unsigned score;
};

static void try_layouts(const struct hc_glibc *glibc, uint64_t at, uint64_t expected,
			struct parameters_match *best)
{
	const struct hc_mem *mem = glibc->mem;
	bool has_default_limit = hc_mem_peek32(mem, at + 4) == DEFAULT_MMAPS_MAX;

	for (const struct parameters_layout *layout = layouts;
	     layout < layouts + HC_LENGTH(layouts); layout++) {
		if (layout->word != mem->word ||
		    (!has_default_limit && !hc_mem_peek(mem, at + layout->sbrk_base_at)))
			continue;
		unsigned points = score(glibc, at, layout, expected);
		if (points > best->score && (has_default_limit || find_threshold(mem, at)))
			*best = (struct parameters_match){layout, at, points};
	}
}

// Few programs change the limit on mapped chunks, so the places that hold its default come first.
static struct parameters_match find_parameters(const struct hc_glibc *glibc, struct hc_range near,
					       uint64_t expected)
{
	struct parameters_match best = {.score = ENOUGH - 1};

	for (int everywhere = 0; everywhere < 2 && best.score < CERTAIN; everywhere++)
		HC_EACH_SPAN(span, glibc->mem, near)
			for (uint64_t at = hc_align_up(span.range.start, 4);
			     at + 8 <= span.range.end; at += 4)
				if (everywhere || hc_load(span.bytes + (at + 4 - span.range.start),
							  4) == DEFAULT_MMAPS_MAX)
					try_layouts(glibc, at, expected, &best);
	return best;
}

void hc_glibc_read_parameters(struct hc_glibc *glibc, struct hc_glibc_arena *arena)
{
	// The linker keeps one source file's variables together, but 2.12 has these in .bss.
	enum {
		REACH = 1 << 20
	};
	const struct hc_mem *mem = glibc->mem;
	struct hc_range near = {arena->address - HC_MIN(arena->address, REACH),
				arena->address + REACH};
	uint64_t top_end = arena->top + hc_chunk_size(hc_chunk_size_word(glibc, arena->top));
	uint64_t expected = arena->is_contiguous ? top_end - arena->system_mem : 0;
	struct parameters_match best =
		find_parameters(glibc, hc_range_common(near, arena->data), expected);

	glibc->mapped.is_known =
		best.layout && (glibc->mapped.is_known || arena == glibc->arenas.items);
	if (!best.layout)
		return;
	arena->sbrk_base = hc_mem_peek(mem, best.at + best.layout->sbrk_base_at);
	glibc->mapped.count += hc_mem_peek32(mem, best.at);
	glibc->mapped.bytes += hc_mem_peek(mem, best.at + best.layout->mapped_at);
	if (!glibc->map_threshold)
		glibc->map_threshold = find_threshold(mem, best.at);
}
