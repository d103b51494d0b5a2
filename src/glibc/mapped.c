// Mapped chunks are on no list, and the kernel merges their mappings with any neighbour. So each
// page that nothing else owns is tested for a header, and the result is held against the totals.
#include "glibc/mapped.h"

#include "glibc/mapped_damage.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

// Each is tried only where the one before does not come out as malloc's totals.
enum effort {
	QUICK,
	MOVED_HEADERS, // reads through the zeros at the start of each chunk
	OVERLAPPING,   // also offers what lies inside another candidate
};

// The header holds its own offset in the mapping, and the size from there to the mapping's end.
// 2.43 leaves two words out of that size, and may set bit 0 of the offset for huge pages.
static bool read_header(const struct hc_glibc *glibc, uint64_t start, uint64_t chunk,
			struct hc_mapped *out)
{
	const uint8_t *header = hc_mem_view(glibc->mem, chunk, 2 * glibc->word);

	if (!header || (hc_load(header, glibc->word) & ~1ULL) != chunk - start)
		return false;
	uint64_t size_word = hc_load(header + glibc->word, glibc->word),
		 end = chunk + hc_chunk_size(size_word);
	bool is_short = (end + 2 * glibc->word) % HC_PAGE == 0;
	if ((size_word & FLAG_BITS) != IS_MMAPPED || end <= hc_chunk_user(glibc, chunk) ||
	    (end % HC_PAGE && !is_short) || end > INT64_MAX) // or doubling an alignment would wrap
		return false;
	*out = (struct hc_mapped){
		{start, hc_align_up(end, HC_PAGE)},
		{hc_chunk_user(glibc, chunk), is_short ? end + glibc->word : end}};
	return true;
}

// What lies before an inner header is never written, except by malloc's own M_PERTURB.
static bool is_unwritten(const struct hc_glibc *glibc, uint64_t address)
{
	uint32_t value = hc_mem_peek32(glibc->mem, address);

	return value == (value & UINT8_MAX) * 0x01010101U;
}

// memalign writes a second header further in, and leaves the first. After a realloc only the
// second is current, and the mapping may have moved to where it is aligned to a page at most.
static void prefer_inner_header(const struct hc_glibc *glibc, enum effort effort,
				struct hc_mapped *mapped)
{
	uint64_t start = mapped->mapping.start, first = mapped->contents.start,
		 header = 2 * glibc->word;
	uint64_t limit = mapped->mapping.end;

	for (uint64_t alignment = 2 * glibc->alignment; alignment < limit - start; alignment *= 2) {
		uint64_t user = hc_align_up(first + 1, alignment);
		if (user - first < glibc->smallest)
			user += alignment;
		if (user < limit && read_header(glibc, start, user - header, mapped))
			return;
		if (user >= limit || (alignment >= HC_PAGE && !is_unwritten(glibc, first)))
			break;
	}
	if (effort == QUICK || !is_unwritten(glibc, first))
		return;
	// The header that is looked for ends the search at the latest, as does any other chunk's.
	for (uint64_t user = start + HC_PAGE; user < limit && hc_mem_view(glibc->mem, user, header);
	     user += HC_PAGE)
		if (read_header(glibc, start, user - header, mapped) ||
		    !is_unwritten(glibc, hc_chunk_at_or_after(glibc, user) + glibc->word))
			return;
}

// A chunk may hold a thread's stack or pages left out of the dump, but no file and no heap.
static bool fits(const struct hc_glibc *glibc, const struct hc_mapped *mapped,
		 const hc_ranges *heaps, const hc_ranges *address_space)
{
	size_t heap = HC_RANGE_INDEX(heaps, mapped->mapping.start);
	const struct hc_range *around = HC_RANGE_FIND(address_space, mapped->mapping.start);

	if (heap < heaps->count && heaps->items[heap].start < mapped->mapping.end)
		return false;
	// gcore has no segment for what it leaves out.
	return (around && around->end >= mapped->mapping.end) ||
	       (glibc->core->writer == HC_WRITER_GDB &&
		hc_range_size(mapped->mapping) <= glibc->mapped.bytes);
}

static void search(const struct hc_glibc *glibc, enum effort effort, hc_mapped_chunks *out)
{
	HC_FREE_VEC hc_ranges unowned = {0};
	HC_FREE_VEC hc_ranges heaps = {0};
	HC_FREE_VEC hc_ranges address_space = {0};
	uint64_t page = 0;

	hc_glibc_unowned(glibc, &unowned);
	HC_EACH(run, &glibc->runs)
		HC_PUSH(&heaps, run->memory);
	HC_EACH(module, &glibc->core->modules)
		if (module->has_headers)
			HC_PUSH(&heaps, module->data);
	hc_ranges_normalize(&heaps);
	HC_EACH(segment, &glibc->mem->segments)
		HC_PUSH(&address_space, segment->range);
	hc_ranges_normalize(&address_space);
	hc_progress_begin("finding mapped chunks", 0);
	HC_EACH(range, &unowned) {
		HC_EACH_SPAN(span, glibc->mem, *range) {
			page = HC_MAX(page, hc_align_up(span.range.start, HC_PAGE));
			for (struct hc_mapped mapped; page < span.range.end && !hc_cancelled();
			     page += HC_PAGE) {
				if (!read_header(glibc, page, hc_chunk_at_or_after(glibc, page),
						 &mapped))
					continue;
				prefer_inner_header(glibc, effort, &mapped);
				if (!fits(glibc, &mapped, &heaps, &address_space))
					continue;
				HC_PUSH(out, mapped);
				page = effort == OVERLAPPING ? page : mapped.mapping.end - HC_PAGE;
			}
		}
	}
}

static uint64_t total_length(const hc_mapped_chunks *chunks)
{
	uint64_t bytes = 0;

	HC_EACH(mapped, chunks)
		bytes += hc_range_size(mapped->mapping);
	return bytes;
}

static void reconcile(struct hc_glibc *glibc, hc_mapped_chunks *found)
{
	if (hc_mapped_match_totals(glibc->mapped, found->count, total_length(found)) &&
	    glibc->mapped.bytes % HC_PAGE == 0)
		return;
	found->count = 0;
	search(glibc, MOVED_HEADERS, found);

	uint64_t bytes = total_length(found);
	bool may_drift = !glibc->layout->fast_bins;
	if (hc_mapped_match_totals(glibc->mapped, found->count, bytes) ||
	    (may_drift && found->count == glibc->mapped.count && bytes < glibc->mapped.bytes) ||
	    glibc->core->missing_bytes)
		return;

	hc_mapped_chunks candidates = {0};
	search(glibc, OVERLAPPING, &candidates);
	if (hc_mapped_drop_lookalikes(glibc, &candidates)) {
		free(found->items);
		*found = candidates;
		return;
	}
	free(candidates.items);
	if (hc_mapped_recover(glibc, found))
		return;
	glibc->heap->in_flux |= glibc->busy_threads > 0;
	hc_caveats_gap(
		glibc->caveats,
		"malloc counts %" PRIu64 " mapped chunk%s of %s, but the core shows %zu of %s; %s",
		glibc->mapped.count, hc_plural(glibc->mapped.count),
		hc_human_size(glibc->mapped.bytes).text, found->count, hc_human_size(bytes).text,
		glibc->busy_threads ? "the heap is in flux, so take another core"
				    : "a header is damaged, imitated or left out of the dump, so "
				      "try 'heapcore --pid PID'");
}

void hc_glibc_find_mapped(struct hc_glibc *glibc)
{
	HC_FREE_VEC hc_mapped_chunks found = {0};

	if (glibc->mapped.is_known && !glibc->mapped.count)
		return;
	search(glibc, glibc->mapped.is_known ? QUICK : MOVED_HEADERS, &found);
	if (glibc->mapped.is_known)
		reconcile(glibc, &found);
	HC_EACH(mapped, &found) {
		glibc->lacks_memory |= hc_glibc_absent(glibc, mapped->mapping);
		HC_PUSH(&glibc->heap->regions, {.range = mapped->contents,
						.header = 2 * glibc->word,
						.arena = HC_NO_ARENA});
		HC_PUSH(&glibc->heap->claims, {mapped->mapping, HC_CLAIM_MAPPED, HC_NO_ARENA});
	}
}
