#include "glibc/chain.h"

#include <heapcore/util/work.h>

struct hc_chain hc_chain_begin(const struct hc_glibc *glibc, const struct hc_glibc_arena *arena,
			       struct hc_range range, bool end_is_exact)
{
	return (struct hc_chain){.glibc = glibc,
				 .is_main = arena->is_main,
				 .top = arena->top,
				 .end = range.end,
				 .end_is_exact = end_is_exact,
				 .budget = hc_mem_present(glibc->mem, range) / 2 +
					   HC_STEPS_AFTER_GAP};
}

static bool read_header(struct hc_chain *chain, uint64_t chunk, struct hc_header *header)
{
	const struct hc_mem *mem = chain->glibc->mem;

	if (!hc_range_has(chain->span.range, chunk) ||
	    chain->span.range.end - chunk < 2 * mem->word) {
		const struct hc_span *span = HC_RANGE_FIND(&mem->spans, chunk);
		if (!span || span->range.end - chunk < 2 * mem->word)
			return false;
		chain->span = *span;
	}
	const uint8_t *bytes = chain->span.bytes + (chunk - chain->span.range.start);
	*header = (struct hc_header){hc_load(bytes, mem->word),
				     hc_load(bytes + mem->word, mem->word)};
	return true;
}

// A main run ends, at a page boundary, with two or three chunks that are all header. A secondary
// heap ends with one such chunk, or a slightly longer stub, and then a header of size 0.
static bool is_fence(struct hc_chain *chain, uint64_t chunk, uint64_t size_word)
{
	const struct hc_glibc *glibc = chain->glibc;
	uint64_t size = hc_chunk_size(size_word), bare = 2 * glibc->word;
	struct hc_header next;

	if (size_word & (IS_MMAPPED | NON_MAIN_ARENA) || size < bare || size > glibc->smallest ||
	    -chunk % HC_PAGE > 2 * glibc->smallest || !read_header(chain, chunk + size, &next))
		return false;
	if (chain->is_main)
		return size == bare && next.size_word == (bare | PREV_INUSE);
	return next.size_word == PREV_INUSE && chain->end - (chunk + size) <= glibc->alignment;
}

enum hc_step hc_chain_read(struct hc_chain *chain, uint64_t chunk, struct hc_header *header)
{
	const struct hc_glibc *glibc = chain->glibc;

	if (chunk >= chain->end)
		return HC_STEP_BROKEN;
	if (!read_header(chain, chunk, header))
		return HC_STEP_ABSENT;
	uint64_t size = hc_chunk_size(header->size_word), room = chain->end - chunk;
	if (is_fence(chain, chunk, header->size_word))
		return HC_STEP_FENCE;
	if (header->size_word & (chain->is_main ? IS_MMAPPED | NON_MAIN_ARENA : IS_MMAPPED) ||
	    size < glibc->smallest || size > room)
		return HC_STEP_BROKEN;
	if (chain->end_is_exact ? size == room
				: chunk == chain->top && (chunk + size) % HC_PAGE == 0)
		return header->size_word & PREV_INUSE ? HC_STEP_TOP : HC_STEP_BROKEN;
	return size % glibc->alignment || room - size < 2 * glibc->word ? HC_STEP_BROKEN
									: HC_STEP_CHUNK;
}

enum hc_step hc_chain_follow(struct hc_chain *chain, uint64_t *chunk, uint64_t *steps)
{
	struct hc_header header;

	for (uint64_t previous_size = 0;; --*steps) {
		enum hc_step step = hc_chain_read(chain, *chunk, &header);
		if (!chain->budget)
			return HC_STEP_BROKEN;
		chain->budget--;
		if (step < HC_STEP_BROKEN && previous_size && !(header.size_word & PREV_INUSE) &&
		    header.previous_size != previous_size)
			return HC_STEP_BROKEN;
		if (step != HC_STEP_CHUNK || !*steps)
			return step;
		previous_size = hc_chunk_size(header.size_word);
		*chunk += previous_size;
	}
}

uint64_t hc_chain_resume(struct hc_chain *chain, uint64_t from, uint64_t steps)
{
	const struct hc_glibc *glibc = chain->glibc;
	struct hc_range rest = {from, chain->end};

	HC_EACH_SPAN(span, glibc->mem, rest) {
		for (uint64_t start = hc_chunk_at_or_after(glibc, span.range.start);
		     start < span.range.end && chain->budget && !hc_cancelled();
		     start += glibc->alignment) {
			uint64_t chunk = start, left = steps;
			enum hc_step step = hc_chain_follow(chain, &chunk, &left);
			// Each earlier top leaves a header that may still reach the end.
			bool stale_top = step == HC_STEP_TOP && chunk < chain->top &&
					 chain->top < chain->end;
			if ((step < HC_STEP_BROKEN && !stale_top) || chunk == chain->top)
				return start;
		}
	}
	return 0;
}
