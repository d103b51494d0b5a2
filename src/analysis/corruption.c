#include <heapcore/analysis/corruption.h>

#include <heapcore/symbols/debug.h>

const char *hc_damage_kind_name(enum hc_damage_kind kind)
{
	static const char *const names[] = {
		[HC_DAMAGE_OVERFLOW] = "overflow",
		[HC_DAMAGE_OFF_BY_ONE] = "off-by-one",
		[HC_DAMAGE_UNDERFLOW] = "underflow",
		[HC_DAMAGE_DOUBLE_FREE] = "double free",
		[HC_DAMAGE_WRITE_AFTER_FREE] = "write after free",
		[HC_DAMAGE_INVALID_FREE] = "invalid free",
		[HC_DAMAGE_WILD_WRITE] = "wild write",
	};

	return names[kind];
}

// The allocation that the failing call was given, if this pointer fits the message; otherwise 0.
static uint64_t block_in_state(const struct hc_heap *heap, uint64_t pointer)
{
	hc_id id = hc_heap_find(heap, pointer);
	bool is_start = hc_heap_find_start(heap, pointer) != HC_NO_ID;

	if (id == HC_NO_ID)
		return 0;
	bool is_cached = hc_bit_test(heap->thread_cached, id),
	     is_unmerged = hc_bit_test(heap->unmerged, id);
	bool is_binned = is_start && hc_heap_is_free(heap, id) && !is_cached && !is_unmerged;
	switch (heap->last_words.state) {
	case HC_BLOCK_CACHED:
		return is_start && is_cached ? pointer : 0;
	case HC_BLOCK_UNMERGED:
		return is_start && is_unmerged ? pointer : 0;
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

struct vote {
	uint64_t block;
	bool is_split;
};

static void cast(struct vote *vote, uint64_t block)
{
	vote->is_split |= block && vote->block && block != vote->block;
	vote->block = block ? block : vote->block;
}

// The allocator's frames hold the block in a register, most often by its header. A value that they
// merely kept for their caller counts last, since it may be any pointer of the program's.
static uint64_t find_failing_block(struct hc_analysis *analysis)
{
	const struct hc_core *core = analysis->core;
	const struct hc_heap *heap = analysis->heap;
	const hc_calls *calls = hc_binaries_unwind(analysis->binaries, core->threads.items);
	const struct hc_module *library = hc_core_module(core, calls->items[0].code);
	const struct hc_call *caller = calls->items;
	uint64_t header = heap->regions.count ? heap->regions.items[0].header : 0;
	struct vote by_header = {0}, own = {0}, kept = {0};

	while (caller < &HC_LAST(calls) && hc_core_module(core, caller->code) == library)
		caller++;
	for (const struct hc_call *call = calls->items; call < caller; call++) {
		uint64_t registers = call->known & core->arch->preserved;
		HC_EACH_BIT(i, &registers, core->arch->register_count) {
			uint64_t value = call->values[i];
			bool is_own = value != caller->values[i];
			if (is_own)
				cast(&by_header, block_in_state(heap, value + header));
			if (is_own || heap->last_words.state != HC_BLOCK_INSIDE)
				cast(is_own ? &own : &kept, block_in_state(heap, value));
		}
	}
	struct vote best = by_header.block ? by_header : own.block ? own : kept;
	return best.is_split ? 0 : best.block;
}

static struct hc_damage finding_of_abort(struct hc_analysis *analysis)
{
	const struct hc_last_words *last = &analysis->heap->last_words;
	uint64_t culprit = last->pointer ? block_in_state(analysis->heap, last->pointer) : 0;

	// A block that was freed before may have merged with the one before it.
	if (last->pointer && last->kind == HC_DAMAGE_DOUBLE_FREE)
		culprit = last->pointer;
	else if (!last->pointer && last->state != HC_BLOCK_UNKNOWN && analysis->core->threads.count)
		culprit = find_failing_block(analysis);
	// A free block's header lacks what tells its arena, so it passes for a stranger.
	if (last->state == HC_BLOCK_INSIDE &&
	    hc_heap_is_free(analysis->heap, hc_heap_find(analysis->heap, culprit)))
		return (struct hc_damage){
			.kind = HC_DAMAGE_DOUBLE_FREE,
			.culprit = culprit,
			.message = hc_strdup(
				"malloc aborted the process: it got a block that is free already")};
	return (struct hc_damage){
		.kind = last->kind,
		.culprit = culprit,
		.message = hc_format("malloc aborted the process: %s", last->meaning)};
}

static void *build_findings(struct hc_analysis *analysis)
{
	const struct hc_last_words *last = &analysis->heap->last_words;
	hc_findings *findings = HC_NEW(hc_findings);

	HC_EACH(damage, &analysis->heap->damage)
		HC_PUSH(findings,
			{damage->bytes, damage->kind, damage->culprit, hc_strdup(damage->message)});
	if (!findings->count && last->meaning)
		HC_PUSH(findings, finding_of_abort(analysis));
	return findings;
}

static void destroy_findings(void *result)
{
	hc_findings *findings = result;

	HC_EACH(finding, findings)
		free(finding->message);
	free(findings->items);
	free(findings);
}

const hc_findings *hc_analysis_findings(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_findings, destroy_findings};

	return hc_analysis_stage(analysis, &stage);
}
