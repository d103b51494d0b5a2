#include "containers/sites.h"

#include <assert.h>

enum {
	STRIDE = 64 - HC_PROBE_REACH, // of the words in a window, those that can be sites
	WINDOWS = 32,		      // that are classified before the probes take turns on them
	INLINE_WORDS = 4,	      // behind where a word of class HC_WORD_SELF points
	CLEAR_LEAD = 64,
	AHEAD = 2048,	// bytes that are fetched from memory before their turn
	SITES_AHEAD = 6 // likewise, for what the sites point to
};

// Memory in one piece, and some adjacent blocks in it; or a part of a root, as one block without an
// id.
struct run {
	uint64_t address;
	const uint8_t *bytes;
	uint64_t size; // that may be read
	hc_id first_id;
	size_t count;
	const uint32_t *offsets, *sizes; // NULL for one block that has all of the memory
	uint64_t block_start;		 // of that one
};

void hc_site_scan_add(struct hc_site_scan *scan, const struct hc_library *library)
{
	for (const struct hc_probe *const *probe = library->probes; *probe; probe++) {
		assert(scan->count < HC_MOST_PROBES);
		struct hc_prepared_probe *prepared = &scan->probes[scan->count++];
		*prepared = (struct hc_prepared_probe){.library = library, .probe = *probe};
		for (unsigned class = 0; class < HC_WORD_CLASSES; class ++)
			for (unsigned rest = (*probe)->needs[class]; rest; rest &= rest - 1) {
				assert(prepared->need_count < HC_LENGTH(prepared->needs));
				prepared->needs[prepared->need_count].class = class;
				prepared->needs[prepared->need_count++].index = __builtin_ctz(rest);
			}
	}
}

// Windows of 64 words, each of which overlaps the next.
struct windows {
	uint64_t start; // an offset in the run
	unsigned count;
	struct window {
		uint64_t classes[HC_WORD_CLASSES];
		uint64_t sites, inline_words;
		size_t earlier; // how many of the run's blocks start before it
	} list[WINDOWS];
	size_t next_block;
	uint64_t next_inline_words;
};

// Moves on to the windows from `windows->start` up to at most `to`.
static void classify(const struct hc_site_scan *scan, const struct hc_prober *prober,
		     const struct run *run, uint64_t to, struct windows *windows)
{
	unsigned shift = prober->table->word_shift;
	size_t next = windows->next_block;

	windows->count = 0;
	for (uint64_t at = windows->start; at < to && windows->count < WINDOWS;
	     at += STRIDE << shift) {
		struct window *window = &windows->list[windows->count++];
		uint64_t firsts = run->address + at == run->block_start;
		if (at + AHEAD + STRIDE * 8 < run->size)
#pragma GCC unroll 8
			for (unsigned line = 0; line < STRIDE * 8; line += 64)
				__builtin_prefetch(run->bytes + at + AHEAD + line);
		scan->classify(prober->heap, run->bytes + at, run->address + at,
			       (run->size - at) >> shift, window->classes);
		window->earlier = next;
		for (; next < run->count && run->offsets[next] < at + (STRIDE << shift); next++)
			firsts |= 1ULL << ((run->offsets[next] - at) >> shift);
		window->classes[HC_WORD_FIRST] = firsts;
		window->classes[HC_WORD_LATER] = ~firsts;
		window->sites = (1ULL << HC_MIN((to - at) >> shift, STRIDE)) - 1;
	}
	windows->next_block = next;
	for (struct window *window = windows->list; window < windows->list + windows->count;
	     window++) {
		window->inline_words = windows->next_inline_words;
		for (unsigned i = 0; i < INLINE_WORDS; i++)
			window->inline_words |= window->classes[HC_WORD_SELF] << (2 + i);
		windows->next_inline_words = window->inline_words >> STRIDE;
	}
}

// Lists each site as 64 times its window, plus its word. `out` has room for four more.
static unsigned list_sites(const struct hc_prepared_probe *probe, const struct windows *windows,
			   uint16_t *out)
{
	uint64_t sites[WINDOWS], any = 1;
	unsigned count = 0;

	for (unsigned i = 0; i < windows->count; i++)
		sites[i] = windows->list[i].sites;
	for (unsigned need = 0; need < probe->need_count && any; need++) {
		unsigned class = probe->needs[need].class, index = probe->needs[need].index;
		any = 0;
		for (unsigned i = 0; i < windows->count; i++)
			any |= sites[i] &= windows->list[i].classes[class] >> index;
	}
	// Four at a time, wanted or not, since the number in a window is hard to predict.
	for (unsigned i = 0; i < windows->count && any; i++) {
		uint16_t *next = out + count;
		uint64_t rest = sites[i];
		count += __builtin_popcountll(rest);
		do {
#pragma GCC unroll 4
			for (unsigned written = 0; written < 4; written++, rest &= rest - 1)
				*next++ = 64 * i + __builtin_ctzll(rest | 1ULL << 63);
		} while (rest);
	}
	return count;
}

// A site in a used block or a root, by offsets in the run.
struct placed_site {
	uint64_t at, start, end;
	bool may_be_leftover;
};

static unsigned place_sites(const struct hc_prober *prober, const struct run *run,
			    const struct windows *windows, const uint16_t *sites, unsigned count,
			    struct placed_site *out)
{
	unsigned shift = prober->table->word_shift, kept = 0;

	for (unsigned i = 0; i < count; i++) {
		const struct window *window = &windows->list[sites[i] / 64];
		unsigned word = sites[i] % 64;
		struct placed_site site = {windows->start +
						   ((sites[i] / 64 * STRIDE + word) << shift),
					   0, run->size, window->inline_words >> word & 1};
		bool is_wanted = true;
		size_t index = 0;
		if (run->offsets) {
			index = window->earlier +
				__builtin_popcountll(window->classes[HC_WORD_FIRST]
						     << (63 - word)) -
				1;
			site.start = run->offsets[index];
			site.end = site.start + run->sizes[index];
		}
		if (run->first_id != HC_NO_ID) {
			hc_id id = run->first_id + index;
			uint32_t entry =
				__atomic_load_n(&prober->table->entries[id], __ATOMIC_RELAXED);
			// A node may or may not be claimed yet, but its links would lead to nothing
			// anyway.
			is_wanted = ((site.at - site.start) >> shift >=
				     hc_patterns[entry >> HC_PATTERN_SHIFT].link_words) &
				    hc_bit_test(prober->heap->used, id);
		}
		out[kept] = site;
		kept += is_wanted & (site.at + (1U << shift) <= site.end);
	}
	return kept;
}

static void offer(struct hc_prober *prober, const struct hc_prepared_probe *probe,
		  const struct run *run, const struct placed_site *sites, unsigned count)
{
	unsigned word = prober->heap->mem->word;

	for (unsigned i = 0; i < count; i++) {
		const struct placed_site *placed = &sites[i];
		const uint8_t *bytes = run->bytes + placed->at;
		struct hc_probe_site site = {
			run->address + placed->at,  hc_load(bytes, word),     bytes,
			placed->at - placed->start, placed->end - placed->at, word};
		uint64_t target = i + SITES_AHEAD < count
					  ? hc_load(run->bytes + placed[SITES_AHEAD].at, word)
					  : site.address;
		if (target - site.address >= AHEAD)
			hc_block_prefetch(prober->heap, target);
		if (!placed->may_be_leftover || !probe->library->is_leftover(&site))
			probe->probe->match(prober, &site);
	}
}

// Offers the words from one offset to another. The first lies in the run's first block.
static void scan_run(const struct hc_site_scan *scan, struct hc_prober *prober,
		     const struct run *run, uint64_t from, uint64_t to)
{
	unsigned word = prober->heap->mem->word;
	struct windows windows;
	uint16_t sites[WINDOWS * STRIDE + 4];
	struct placed_site placed[WINDOWS * STRIDE];

	windows.next_block = 0;
	windows.next_inline_words = (4 << INLINE_WORDS) - 1;
	for (windows.start = from + (-(run->address + from) & (word - 1)); windows.start < to;
	     windows.start += WINDOWS * STRIDE * word) {
		classify(scan, prober, run, to, &windows);
		for (const struct hc_prepared_probe *probe = scan->probes;
		     probe < scan->probes + scan->count; probe++) {
			if (probe->probe->needs_old_abi && prober->new_abi_lead > CLEAR_LEAD) {
				prober->has_skipped_old_abi = true;
				continue;
			}
			unsigned count = list_sites(probe, &windows, sites);
			offer(prober, probe, run, placed,
			      place_sites(prober, run, &windows, sites, count, placed));
		}
	}
}

// For memory that may have holes, or dead stack in it.
static void scan_range(const struct hc_site_scan *scan, struct hc_prober *prober,
		       struct hc_range whole, struct hc_range part, hc_id id)
{
	const struct hc_mem *mem = prober->heap->mem;
	HC_FREE_VEC hc_ranges live = {0};

	hc_ranges_subtract(part, &prober->roots->dead, &live);
	HC_EACH(range, &live)
		HC_EACH_SPAN(piece, mem, *range) {
			const struct hc_span *around =
				HC_RANGE_FIND(&mem->spans, piece.range.start);
			struct hc_range readable = hc_range_common(whole, around->range);
			struct run run = {readable.start,
					  around->bytes + (readable.start - around->range.start),
					  hc_range_size(readable), id,
					  .block_start = id == HC_NO_ID ? 0 : whole.start};
			scan_run(scan, prober, &run, piece.range.start - run.address,
				 piece.range.end - run.address);
		}
}

void hc_scan_root_sites(const struct hc_site_scan *scan, struct hc_prober *prober,
			struct hc_range root, struct hc_range part)
{
	scan_range(scan, prober, root, part, HC_NO_ID);
}

void hc_scan_block_sites(const struct hc_site_scan *scan, struct hc_prober *prober,
			 const struct hc_offset_table *table, size_t from, size_t to)
{
	const struct hc_heap *heap = prober->heap;
	size_t count = to - from;

	if (!table) {
		HC_EACH_ALLOCATION(block, heap, heap->used, from, to)
			scan_range(scan, prober, hc_allocation_range(&block),
				   hc_allocation_range(&block), block.id);
		return;
	}
	const uint32_t *offsets = table->offsets, *sizes = table->sizes;
	// A run has small blocks that are near each other, and that start at different words.
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		       sizes[end] - heap->mem->word < HC_SMALLEST_STACK - heap->mem->word &&
		       !((table->address + offsets[end]) & (heap->mem->word - 1)) &&
		       (end == first || offsets[end] - offsets[end - 1] < 2 * HC_SMALLEST_STACK))
			end++;
		if (end > first) {
			struct run run = {table->address,
					  table->bytes,
					  (uint64_t)offsets[count - 1] + sizes[count - 1],
					  from + first,
					  end - first,
					  offsets + first,
					  sizes + first,
					  0};
			scan_run(scan, prober, &run, offsets[first],
				 (uint64_t)offsets[end - 1] + sizes[end - 1]);
			continue;
		}
		struct hc_range range = {table->address + offsets[end],
					 table->address + offsets[end] + sizes[end]};
		if (hc_bit_test(heap->used, from + end))
			scan_range(scan, prober, range, range, from + end);
		end++;
	}
}
