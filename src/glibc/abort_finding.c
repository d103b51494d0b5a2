// Makes a finding of an abort that left the heap itself sound.
#include "glibc/malloc.h"

// The allocation that the failing call was given, if this pointer fits the message; otherwise 0.
static uint64_t block_in_state(const struct hc_glibc *glibc, uint64_t pointer)
{
	const struct hc_heap *heap = glibc->heap;
	hc_id id = hc_heap_find(heap, pointer);
	bool is_start = hc_heap_find_start(heap, pointer) != HC_NO_ID;

	if (id == HC_NO_ID)
		return 0;
	bool is_cached = hc_bit_test(heap->thread_cached, id),
	     is_fast = hc_bit_test(glibc->in_fast_bins, id);
	bool is_binned = is_start && hc_heap_is_free(heap, id) && !is_cached && !is_fast;
	switch (glibc->abort.state) {
	case HC_BLOCK_CACHED:
		return is_start && is_cached ? pointer : 0;
	case HC_BLOCK_IN_FAST_BIN:
		return is_start && is_fast ? pointer : 0;
	case HC_BLOCK_FREE:
		return is_binned ? pointer : 0;
	case HC_BLOCK_INSIDE:
		if (is_start || !hc_heap_is_used(heap, id) || hc_heap_is_header(heap, pointer))
			return is_binned ? pointer : 0;
		return hc_heap_get(heap, id).address;
	default:
		return 0;
	}
}

struct block_vote {
	uint64_t block;
	bool is_split;
};

static void cast(struct block_vote *vote, uint64_t block)
{
	vote->is_split |= block && vote->block && block != vote->block;
	vote->block = block ? block : vote->block;
}

// malloc's frames hold the block in a register, most often by its header. A value that they merely
// kept for their caller counts last, since it may be any pointer of the program's.
static uint64_t find_failing_block(const struct hc_glibc *glibc, const struct hc_failed_call *call)
{
	struct block_vote by_header = {0}, own = {0}, kept = {0};

	HC_EACH(value, &call->own) {
		cast(&by_header, block_in_state(glibc, hc_chunk_user(glibc, *value)));
		cast(&own, block_in_state(glibc, *value));
	}
	HC_EACH(value, &call->kept)
		if (glibc->abort.state != HC_BLOCK_INSIDE)
			cast(&kept, block_in_state(glibc, *value));
	struct block_vote best = by_header.block ? by_header : own.block ? own : kept;
	return best.is_split ? 0 : best.block;
}

struct hc_damage hc_glibc_explain_abort(const void *state, const struct hc_failed_call *call)
{
	const struct hc_glibc *glibc = state;
	const struct hc_glibc_abort *record = &glibc->abort;
	struct hc_damage finding = {.kind = record->kind};
	const char *meaning = record->meaning;

	if (!record->pointer)
		finding.culprit = find_failing_block(glibc, call);
	else if (record->kind == HC_DAMAGE_DOUBLE_FREE) // it may have merged with the one before it
		finding.culprit = record->pointer;
	else
		finding.culprit = block_in_state(glibc, record->pointer);
	// A free block's header lacks what tells its arena, so it passes for a stranger.
	if (record->state == HC_BLOCK_INSIDE &&
	    hc_heap_is_free(glibc->heap, hc_heap_find(glibc->heap, finding.culprit))) {
		finding.kind = HC_DAMAGE_DOUBLE_FREE;
		meaning = "it got a block that is free already";
	}
	finding.message = hc_format("malloc found that %s", meaning);
	return finding;
}
