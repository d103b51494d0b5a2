#include "glibc/mapped_damage.h"

#include <heapcore/util/work.h>

// The only one of the spare ranges that a write ran into from a mapped chunk, or 0.
static uint64_t find_overrun(const struct hc_glibc *glibc, const hc_mapped_chunks *found,
			     const hc_ranges *spare, uint64_t length)
{
	uint64_t start = 0;

	HC_EACH(range, spare) {
		uint64_t first = hc_mem_peek(glibc->mem, range->start);
		if (hc_range_size(*range) < length || !HC_RANGE_FIND(found, range->start - 1) ||
		    !first || !hc_mem_peek(glibc->mem, range->start - glibc->word))
			continue;
		if (start)
			return 0;
		start = range->start;
	}
	return start;
}

// The only start of `length` spare bytes whose contents some word points at, or 0.
static uint64_t find_start(const struct hc_glibc *glibc, const hc_mapped_chunks *found,
			   uint64_t length)
{
	HC_FREE_VEC hc_ranges unowned = {0};
	HC_FREE_VEC hc_ranges taken = {0};
	HC_FREE_VEC hc_ranges spare = {0};
	HC_AUTO_MAP users = {0};
	uint64_t start = 0, user, is_pointed_at;

	hc_glibc_unowned(glibc, &unowned);
	HC_EACH(mapped, found)
		HC_PUSH(&taken, mapped->mapping);
	hc_ranges_normalize(&taken);
	HC_EACH(range, &unowned)
		hc_ranges_subtract(*range, &taken, &spare);
	HC_EACH(range, &spare) {
		HC_EACH_SPAN(span, glibc->mem, *range)
			for (uint64_t page = hc_align_up(span.range.start, HC_PAGE);
			     hc_range_has(span.range, page) && range->end - page >= length;
			     page += HC_PAGE)
				hc_map_at(&users,
					  hc_chunk_user(glibc, hc_chunk_at_or_after(glibc, page)));
	}
	hc_glibc_find_pointers(glibc, &users);
	for (size_t position = 0; hc_map_next(&users, &position, &user, &is_pointed_at);) {
		if (is_pointed_at && start)
			return 0;
		start = is_pointed_at ? hc_align_down(user, HC_PAGE) : start;
	}
	return start ? start : find_overrun(glibc, found, &spare, length);
}

// The kernel maps downwards, so what overflows into a header is often a later allocation.
static void blame(struct hc_glibc *glibc, const hc_mapped_chunks *found, struct hc_mapped victim)
{
	const struct hc_mapped *below = HC_RANGE_FIND(found, victim.mapping.start - 1);
	uint64_t user = victim.contents.start, chunk = user - 2 * glibc->word;
	bool offset_is_intact = hc_mem_peek(glibc->mem, chunk) == chunk - victim.mapping.start;
	uint64_t size_word = hc_chunk_size_word(glibc, chunk);
	hc_faults faults = {0};

	if (!below || (offset_is_intact && size_word))
		HC_PUSH(&faults,
			hc_fault_underflow(glibc, offset_is_intact ? chunk + glibc->word : chunk,
					   user));
	else
		hc_fault_add(&faults, HC_DAMAGE_OVERFLOW,
			     (struct hc_range){below->contents.end, user}, below->contents.start,
			     "a write past the end of the allocation at 0x%" PRIx64
			     " changed the header of the mapped chunk at 0x%" PRIx64,
			     below->contents.start, user);
	hc_faults_settle(glibc, &faults, false);
}

bool hc_mapped_recover(struct hc_glibc *glibc, hc_mapped_chunks *found)
{
	uint64_t length = hc_align_down(glibc->mapped.bytes, HC_PAGE);

	HC_EACH(mapped, found)
		length -= HC_MIN(length, hc_range_size(mapped->mapping));
	if (glibc->busy_threads || glibc->mapped.count != found->count + 1 || !length)
		return false;
	uint64_t start = find_start(glibc, found, length), end = start + length;
	if (!start || hc_cancelled())
		return false;
	// The release that dropped the fast bins also leaves the mapping's last word unused.
	struct hc_mapped victim = {{start, end},
				   {hc_chunk_user(glibc, hc_chunk_at_or_after(glibc, start)),
				    glibc->layout->fast_bins ? end : end - glibc->word}};
	blame(glibc, found, victim);
	HC_PUSH(found, victim);
	HC_SORT(found, hc_compare_u64);
	return true;
}
