// What is left of a block in a free chunk. Chunks that merge leave their old headers behind.
#include "glibc/malloc.h"

enum {
	LONGEST_SEARCH = 1 << 20,
	LARGE_CHUNK = 1024 // from here on, a chunk in a bin has two more links
};

static bool could_be_size(const struct hc_glibc *glibc, uint64_t size_word, uint64_t user,
			  uint64_t end)
{
	uint64_t size = hc_chunk_size(size_word);

	return !(size_word & IS_MMAPPED) && size >= glibc->smallest &&
	       size % glibc->alignment == 0 && size <= end - user;
}

// The size in an old header, or 0 where there is none. It must lead to another, or to `end`, which
// is the next chunk's contents.
static uint64_t old_size(const struct hc_glibc *glibc, uint64_t user, uint64_t end)
{
	uint64_t size_word = hc_mem_peek(glibc->mem, user - glibc->word);
	uint64_t next = user + hc_chunk_size(size_word);

	if (!could_be_size(glibc, size_word, user, end) ||
	    (next != end &&
	     !could_be_size(glibc, hc_mem_peek(glibc->mem, next - glibc->word), next, end)))
		return 0;
	return next - user;
}

static unsigned links_in(const struct hc_glibc *glibc, const struct hc_allocation *chunk)
{
	hc_id id = hc_heap_find_start(glibc->heap, chunk->address);

	if (hc_bit_test(glibc->heap->thread_cached, id))
		return 1 + glibc->has_cache_keys;
	if (hc_bit_test(glibc->in_fast_bins, id))
		return 1;
	if (!hc_chunk_is_in_bin(glibc, chunk->address - 2 * glibc->word))
		return 0; // the top
	return chunk->size + glibc->word >= LARGE_CHUNK ? 4 : 2;
}

struct hc_remains hc_glibc_remains(const void *state, const struct hc_allocation *allocation,
				   uint64_t address)
{
	const struct hc_glibc *glibc = state;
	hc_id id = hc_heap_find_start(glibc->heap, allocation->address);
	struct hc_range whole = hc_allocation_range(allocation);
	bool never_merges =
		hc_bit_test(glibc->heap->thread_cached, id) || hc_bit_test(glibc->in_fast_bins, id);
	uint64_t end = hc_align_up(whole.end + glibc->word, glibc->alignment);
	uint64_t last = hc_align_down(HC_MIN(address, whole.end - 1), glibc->alignment);
	uint64_t first_end = whole.end;

	for (uint64_t user = last;
	     !never_merges && user > whole.start && last - user < LONGEST_SEARCH;
	     user -= glibc->alignment) {
		uint64_t size = old_size(glibc, user, end);
		if (size && user + size - glibc->word > address)
			return (struct hc_remains){
				.block = {user, HC_MIN(user + size - glibc->word, whole.end)}};
	}
	for (uint64_t user = last + glibc->alignment;
	     !never_merges && user < whole.end && user - last < LONGEST_SEARCH &&
	     first_end == whole.end;
	     user += glibc->alignment)
		if (old_size(glibc, user, end))
			first_end = user - glibc->word;
	unsigned links = links_in(glibc, allocation);
	return (struct hc_remains){
		{whole.start, first_end}, links * glibc->word, links && first_end == whole.end};
}
