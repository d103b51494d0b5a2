#include "containers/sites.h"

#include <assert.h>

enum {
	WINDOW = 64,			  // words that are classified together
	STRIDE = WINDOW - HC_PROBE_REACH, // of those, the ones that can be sites
	MOST_IN_A_RUN = 256,
	WIDEST_GAP = 512 // bytes between the blocks of one run
};

// Memory in one piece, and the blocks in it; or a part of a root, as one block without an id.
struct run {
	const uint8_t *bytes;
	struct hc_range range; // that may be read
	unsigned count;
	struct extent {
		uint64_t start, end;
		hc_id id;
	} blocks[MOST_IN_A_RUN + 1];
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

static inline void offer(struct hc_prober *prober, const struct hc_prepared_probe *prepared,
			 const struct run *run, const struct extent *block, uint64_t address)
{
	unsigned word = prober->heap->mem->word;
	uint64_t start = HC_MAX(block->start, run->range.start);

	if (address + word > block->end)
		return;
	// A node may or may not be claimed yet, but its links would lead to nothing anyway.
	uint32_t entry = block->id == HC_NO_ID ? 0
					       : __atomic_load_n(&prober->table->entries[block->id],
								 __ATOMIC_RELAXED);
	if (address - block->start < hc_patterns[entry >> HC_PATTERN_SHIFT].link_words * word)
		return;
	const uint8_t *bytes = run->bytes + (address - run->range.start);
	struct hc_probe_site site = {address,	      hc_load(bytes, word), bytes,
				     address - start, block->end - address, word};
	if (!prepared->library->is_leftover(&site))
		prepared->probe->match(prober, &site);
}

// Offers the words of `part`, which starts in the run's first block.
static void scan_run(const struct hc_site_scan *scan, struct hc_prober *prober, struct run *run,
		     struct hc_range part)
{
	unsigned shift = prober->table->word_shift;
	// The first block that starts in the window or after it.
	const struct extent *next =
		run->blocks + (run->blocks->id == HC_NO_ID || run->blocks->start < part.start);
	uint64_t classes[HC_WORD_CLASSES];

	run->blocks[run->count].start = UINT64_MAX;
	for (uint64_t at = hc_align_up(part.start, 1U << shift); at < part.end;
	     at += STRIDE << shift) {
		uint64_t sites = (1ULL << HC_MIN((part.end - at) >> shift, STRIDE)) - 1, firsts = 0;
		const struct extent *before = next;
		for (; next->start < at + (STRIDE << shift); next++)
			firsts |= 1ULL << ((next->start - at) >> shift);
		scan->classify(prober->heap, run->bytes + (at - run->range.start), at,
			       HC_MIN((run->range.end - at) >> shift, WINDOW), classes);
		if (!(classes[HC_WORD_POINTER] | classes[HC_WORD_SELF]))
			continue;
		classes[HC_WORD_FIRST] = firsts;
		classes[HC_WORD_LATER] = ~firsts;
		for (const struct hc_prepared_probe *probe = scan->probes;
		     probe < scan->probes + scan->count; probe++) {
			uint64_t rest = sites;
			for (unsigned i = 0; i < probe->need_count; i++)
				rest &= classes[probe->needs[i].class] >> probe->needs[i].index;
			for (; rest; rest &= rest - 1) {
				uint64_t index = __builtin_ctzll(rest);
				offer(prober, probe, run,
				      before + __builtin_popcountll(firsts << (63 - index)) - 1,
				      at + (index << shift));
			}
		}
	}
}

// For memory that may have holes, or dead stack in it.
static void scan_range(const struct hc_site_scan *scan, struct hc_prober *prober,
		       struct hc_range whole, struct hc_range part, hc_id id)
{
	const struct hc_mem *mem = prober->heap->mem;
	HC_FREE_VEC hc_ranges live = {0};
	struct run run;

	hc_ranges_subtract(part, &prober->roots->dead, &live);
	HC_EACH(range, &live)
		HC_EACH_SPAN(piece, mem, *range) {
			const struct hc_span *around =
				HC_RANGE_FIND(&mem->spans, piece.range.start);
			run.range = hc_range_common(whole, around->range);
			run.bytes = around->bytes + (run.range.start - around->range.start);
			run.count = 1;
			run.blocks[0] = (struct extent){whole.start, run.range.end, id};
			scan_run(scan, prober, &run, piece.range);
		}
}

void hc_scan_root_sites(const struct hc_site_scan *scan, struct hc_prober *prober,
			struct hc_range root, struct hc_range part)
{
	scan_range(scan, prober, root, part, HC_NO_ID);
}

static void flush(const struct hc_site_scan *scan, struct hc_prober *prober, struct run *run)
{
	if (run->count)
		scan_run(scan, prober, run,
			 (struct hc_range){run->blocks->start, run->blocks[run->count - 1].end});
	run->count = 0;
}

void hc_scan_block_sites(const struct hc_site_scan *scan, struct hc_prober *prober, size_t from,
			 size_t to)
{
	const struct hc_heap *heap = prober->heap;
	const struct hc_region *region = NULL;
	uint64_t end = 0;
	struct run run;

	run.count = 0;
	HC_EACH_BLOCK(block, heap, heap->used, from, to) {
		if (!block.region->bytes || block.size >= HC_SMALLEST_STACK ||
		    block.address & (heap->mem->word - 1)) {
			struct hc_range range = {block.address, block.address + block.size};
			flush(scan, prober, &run);
			scan_range(scan, prober, range, range, block.id);
			continue;
		}
		if (run.count == MOST_IN_A_RUN || block.region != region ||
		    block.address - end > WIDEST_GAP) {
			flush(scan, prober, &run);
			region = block.region;
			run.range = region->range;
			run.bytes = region->bytes;
		}
		end = block.address + block.size;
		run.blocks[run.count++] = (struct extent){block.address, end, block.id};
	}
	flush(scan, prober, &run);
}
