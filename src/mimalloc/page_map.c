// Finds the pages of release 3. A variable points at a table with an entry for each 512 MiB, which
// points at 8,192 entries, one for each slice. The table's first entry points just past its end.
#include "mimalloc/state.h"

#include <heapcore/util/work.h>

enum {
	SUBMAP_ENTRIES = 8192,
	SUBMAP_SIZE = 8 * SUBMAP_ENTRIES,
	SMALLEST_TABLE = 1 << 20,
	LARGEST_TABLE = 8 << 20,
	MOST_SUBMAPS = 1 << 14,
	LONGEST_HEADER = 128, // of the table, from 3.6 on
	// In a page's descriptor:  its arena | its first slice there (32) | its slices (32)
	FIRST_ORIGIN_AT = 80,
	LAST_ORIGIN_AT = 144
};

// The entries; empty unless `start` is a table.
static struct hc_range table_at(const struct hc_mem *mem, uint64_t start)
{
	const uint8_t *bytes = hc_mem_view(mem, start, LONGEST_HEADER + 8);
	bool has_header = bytes && hc_load(bytes + 16, 8) == start;

	for (unsigned at = 0; bytes && at <= (has_header ? LONGEST_HEADER : 0); at += 8) {
		uint64_t size = hc_load(bytes + at, 8) - start,
			 entries = size - (has_header ? HC_PAGE : 0);
		if (entries >= SMALLEST_TABLE && entries <= LARGEST_TABLE &&
		    __builtin_popcountll(entries) == 1)
			return (struct hc_range){start + at, start + size};
	}
	return (struct hc_range){0};
}

static bool has_only_submaps(const struct hc_mem *mem, struct hc_range table)
{
	struct hc_words words = {.mem = mem, .rest = table};

	while (hc_words_next(&words))
		if (words.value && (words.value % HC_PAGE || !hc_mem_segment(mem, words.value)))
			return false;
	return true;
}

static void list_submap(const struct hc_mem *mem, uint64_t submap, uint64_t base,
			struct hc_mi_copy *copy)
{
	struct hc_words words = {.mem = mem, .rest = {submap, submap + SUBMAP_SIZE}};

	HC_PUSH(&copy->maps, words.rest);
	copy->mismatches += hc_mem_present(mem, words.rest) < SUBMAP_SIZE;
	while (hc_words_next(&words)) {
		uint64_t slice = base + (words.address - submap) / 8 * HC_MI_SLICE;
		if (words.value)
			HC_PUSH(&copy->places, {{slice, slice + HC_MI_SLICE}, words.value, 0});
	}
}

static void list_table(const struct hc_mem *mem, struct hc_range table, struct hc_mi_copy *copy)
{
	struct hc_words words = {.mem = mem, .rest = {table.start + 8, table.end}};
	HC_AUTO_MAP seen = {0};

	HC_PUSH(&copy->maps, {hc_align_down(table.start, HC_PAGE), table.end});
	while (hc_words_next(&words) && seen.count < MOST_SUBMAPS)
		if (words.value && !(*hc_map_at(&seen, words.value))++)
			list_submap(mem, words.value,
				    (words.address - table.start) / 8 * SUBMAP_ENTRIES *
					    HC_MI_SLICE,
				    copy);
}

void hc_mi_find_page_maps(const struct hc_slabs *slabs, hc_mi_copies *out)
{
	HC_AUTO_MAP seen = {0};

	HC_EACH(module, &slabs->core->modules) {
		struct hc_words words = {.mem = slabs->mem, .rest = module->data};
		if (!hc_module_may_hold(module, 1, HC_PAGE))
			continue;
		while (hc_words_next(&words)) {
			if (!words.value || words.value % HC_PAGE)
				continue;
			struct hc_range table = table_at(slabs->mem, words.value);
			if (!table.end || out->count == UINT8_MAX ||
			    (*hc_map_at(&seen, words.value))++ ||
			    !has_only_submaps(slabs->mem, table))
				continue;
			HC_PUSH(out, {.module = module, .release = 3, .variable = words.address});
			list_table(slabs->mem, table, &HC_LAST(out));
			HC_LAST(out).is_empty = !HC_LAST(out).places.count;
		}
	}
}

// An arena's record has  where its memory is | ... | its slices | how many of them it needs itself.
static void add_arena(const struct hc_mem *mem, struct hc_mi_copy *copy, uint64_t record,
		      uint64_t start)
{
	HC_EACH(pool, &copy->pools)
		if (pool->start == start)
			return;
	for (uint64_t at = record + 32; at <= record + 56; at += 8) {
		uint64_t slices = hc_mem_peek(mem, at), own = hc_mem_peek(mem, at + 8);
		if (slices < 256 || slices >> 24 || !own || own >= slices ||
		    !hc_mem_segment(mem, start + slices * HC_MI_SLICE - 1))
			continue;
		HC_PUSH(&copy->pools, {start, start + slices * HC_MI_SLICE});
		HC_PUSH(&copy->headers, {start, start + own * HC_MI_SLICE});
		return;
	}
}

struct hc_range hc_mi_slices_of(const struct hc_mem *mem, struct hc_mi_copy *copy,
				const struct hc_run *run)
{
	uint64_t end = run->first + run->count * run->size;

	for (uint64_t at = run->record + FIRST_ORIGIN_AT; at <= run->record + LAST_ORIGIN_AT;
	     at += 8) {
		uint64_t origin = hc_mem_peek(mem, at), place = hc_mem_peek(mem, at + 8);
		if (!origin || origin % HC_PAGE || !place)
			continue;
		// A page that is too large for an arena has  its mapping | the size of that.
		if (origin <= run->first && place % HC_PAGE == 0 && place >= end - origin &&
		    place - (end - origin) <= HC_MAX(run->size, 64 * HC_MI_SLICE))
			return (struct hc_range){origin, origin + place};
		// From 3.6 on, an arena's record is not at its start.
		uint64_t starts[] = {hc_align_down(origin, HC_MI_SLICE),
				     hc_mem_peek(mem, origin + 40)};
		for (size_t i = 0; i < HC_LENGTH(starts); i++) {
			uint64_t start = starts[i] + (uint64_t)(uint32_t)place * HC_MI_SLICE;
			struct hc_range slices = {start, start + (place >> 32) * HC_MI_SLICE};
			if (hc_range_has(slices, run->first) && end <= slices.end &&
			    (i || origin <= run->record) && run->first - start <= 2 * HC_MI_SLICE) {
				add_arena(mem, copy, origin, starts[i]);
				return slices;
			}
		}
	}
	return (struct hc_range){hc_align_down(run->first, HC_MI_SLICE), hc_align_up(end, HC_PAGE)};
}

// It starts with  the next such slice | its arena | its number there (32) | 1 (32).
bool hc_mi_is_record_slice(const struct hc_mem *mem, uint64_t slice)
{
	uint64_t arena = hc_mem_peek(mem, slice + 8), place = hc_mem_peek(mem, slice + 16);

	return place >> 32 == 1 && arena + (uint64_t)(uint32_t)place * HC_MI_SLICE == slice;
}
