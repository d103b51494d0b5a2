#include <heapcore/analysis/doubts.h>

#include "analysis/reach/leftover_links.h"
#include "analysis/reach/libc_lists.h"
#include "analysis/reach/unwritten_slots.h"

#include <heapcore/analysis/naming.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/graph/edges.h>
#include <heapcore/graph/search.h>
#include <heapcore/util/work.h>

#include <inttypes.h>

enum {
	KINDS = HC_DOUBT_POINTER_PAST_END + 1
};

// For each kind, the slots of the words in question.
struct suspects {
	hc_u64s slots[KINDS];
};

static void note_word(struct hc_doubts *doubts, enum hc_doubt kind, hc_id target, uint64_t slot)
{
	uint64_t *known = hc_map_at(&doubts->slots, target);

	if (!*known || (doubts->kinds[target] == kind && slot < *known)) {
		*known = slot;
		doubts->kinds[target] = kind;
	}
}

static const struct hc_marks *mark_around_suspects(struct hc_doubts *doubts,
						   struct suspects *suspects)
{
	struct hc_analysis *analysis = doubts->analysis;
	const hc_u64s *spare_words = hc_analysis_spare_words(analysis);
	const hc_anchors *anchors = hc_analysis_anchors(analysis);
	hc_u64s all = {0};

	if (!spare_words || !anchors)
		return NULL;
	doubts->lost_threads =
		hc_find_lost_threads(analysis, anchors, &suspects->slots[HC_DOUBT_UNJOINED_THREAD]);
	hc_find_stream_links(analysis, anchors, &suspects->slots[HC_DOUBT_OPEN_STREAM]);
	hc_find_unwritten_slots(analysis, anchors, &suspects->slots[HC_DOUBT_UNWRITTEN_SLOT]);
	hc_find_leftover_links(analysis->roots, &all);
	HC_EACH(slot, spare_words)
		HC_PUSH(&all, *slot);
	for (int kind = 0; kind < KINDS; kind++)
		HC_EACH(slot, &suspects->slots[kind])
			HC_PUSH(&all, *slot);
	struct hc_weak_slots weak = hc_weak_slots_create(analysis->heap, all);
	const struct hc_marks *marks = hc_analysis_mark(analysis, &weak);
	hc_weak_slots_deinit(&weak);
	return marks;
}

static void note_anchored(struct hc_doubts *doubts, const struct suspects *suspects)
{
	const struct hc_heap *heap = doubts->analysis->heap;

	for (int kind = 0; kind < KINDS; kind++) {
		HC_EACH(slot, &suspects->slots[kind]) {
			hc_id target = hc_heap_find(heap, hc_mem_peek(heap->mem, *slot));
			if (target != HC_NO_ID && hc_bit_test(doubts->anchored, target))
				note_word(doubts, kind, target, *slot);
		}
	}
}

static void note_leaked(struct hc_doubts *doubts, const struct hc_marks *marks,
			const uint64_t *leaked)
{
	const struct hc_roots *roots = doubts->analysis->roots;
	const struct hc_heap *heap = roots->heap;
	HC_FREE uint64_t *passed = hc_bitmap_copy(marks->passed, heap->count);
	HC_FREE_VEC hc_disguised_list disguised = {0};
	HC_FREE_VEC hc_sought_list ends = {0};

	hc_search_disguised(roots, marks->reached, leaked, &disguised);
	HC_SORT(&disguised, hc_compare_u64);
	HC_EACH(word, &disguised)
		note_word(doubts,
			  word->slot % heap->mem->word ? HC_DOUBT_UNALIGNED_POINTER
						       : HC_DOUBT_TAGGED_POINTER,
			  word->target, word->slot);

	hc_bitmap_intersect(passed, leaked, heap->count);
	HC_EACH_ALLOCATION(block, heap, passed, 0, heap->count)
		HC_PUSH(&ends,
			{.range = {block.address + block.size, block.address + block.size + 1}});
	hc_search_pointers(roots, marks->reached, &ends);
	HC_EACH(end, &ends)
		if (end->slot)
			note_word(doubts, HC_DOUBT_POINTER_PAST_END,
				  hc_heap_find(heap, end->range.start - 1), end->slot);
}

// What hangs from a doubtful allocation shares its doubt.
static void spread_kinds(struct hc_doubts *doubts, const uint64_t *members)
{
	const struct hc_roots *roots = doubts->analysis->roots;
	size_t count = roots->heap->count;
	HC_AUTO(hc_edges) *edges = NULL;
	uint64_t id, slot;

	for (int kind = 0; kind < KINDS; kind++) {
		HC_FREE uint64_t *reached = hc_bitmap_create(count);
		HC_FREE_VEC hc_u32s pending = {0};
		for (size_t at = 0; hc_map_next(&doubts->slots, &at, &id, &slot);) {
			if (doubts->kinds[id] != kind || !hc_bit_test(members, id))
				continue;
			hc_bit_set(reached, id);
			HC_PUSH(&pending, id);
		}
		if (pending.count && !edges)
			edges = hc_edges_create(roots, &(struct hc_edge_rules){.members = members});
		if (!pending.count || hc_cancelled())
			continue;
		hc_edges_flood(edges, false, &pending, reached);
		HC_EACH_BIT(member, reached, count)
			doubts->kinds[member] = doubts->kinds[member] ?: kind;
		if (kind > HC_DOUBT_STALE_WORD)
			hc_bitmap_unite(doubts->leaked, reached, count);
	}
}

static void *build_doubts(struct hc_analysis *analysis)
{
	size_t count = analysis->heap->count;
	struct hc_doubts *doubts = HC_NEW(struct hc_doubts);
	struct suspects suspects = {0};

	*doubts = (struct hc_doubts){.leaked = hc_bitmap_create(count),
				     .analysis = analysis,
				     .sentences = HC_NEW(struct hc_names)};
	const struct hc_marks *marks = mark_around_suspects(doubts, &suspects);
	const uint64_t *leaked = marks ? hc_analysis_leaked(analysis) : NULL;
	if (leaked) {
		doubts->kinds = hc_alloc_table(count, 1);
		doubts->anchored = hc_bitmap_copy(marks->reached, count);
		hc_bitmap_subtract(doubts->anchored, marks->surely_reached, count);
		note_anchored(doubts, &suspects);
		spread_kinds(doubts, doubts->anchored);
		note_leaked(doubts, marks, leaked);
		spread_kinds(doubts, leaked);
	}
	for (int kind = 0; kind < KINDS; kind++)
		free(suspects.slots[kind].items);
	return doubts;
}

static void destroy_doubts(void *result)
{
	struct hc_doubts *doubts = result;

	free(doubts->anchored);
	free(doubts->leaked);
	hc_free_table(doubts->kinds);
	hc_map_deinit(&doubts->slots);
	hc_names_deinit(doubts->sentences);
	free(doubts->sentences);
	free(doubts);
}

const struct hc_doubts *hc_analysis_doubts(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_doubts, destroy_doubts};

	return hc_analysis_stage(analysis, &stage);
}

enum hc_doubt hc_doubt_of(const struct hc_doubts *doubts, hc_id id)
{
	if (hc_bit_test(doubts->anchored, id))
		return doubts->kinds[id] ?: HC_DOUBT_STALE_WORD;
	return hc_bit_test(doubts->leaked, id) ? doubts->kinds[id] : HC_DOUBT_NONE;
}

// By symbols alone, since the variables of debug information take naming the whole heap.
static void write_place(struct hc_analysis *analysis, uint64_t slot, struct hc_text *out)
{
	const struct hc_module *module = hc_core_module(analysis->core, slot);
	const struct hc_stack *stack = HC_RANGE_FIND(&analysis->process->stacks, slot);
	hc_id holder = hc_heap_find(analysis->heap, slot);
	struct hc_symbol symbol;

	if (hc_binaries_symbol(analysis->binaries, slot, &symbol)) {
		hc_text_printf(out, ", in the global %s", symbol.name);
		if (slot > symbol.range.start)
			hc_text_printf(out, "+0x%" PRIx64, slot - symbol.range.start);
	} else if (module) {
		hc_text_printf(out, ", at %s+0x%" PRIx64, module->name, slot - module->bias);
	} else if (stack && stack->thread) {
		const char *function =
			hc_binaries_function_holding(analysis->binaries, stack->thread, slot);
		hc_text_printf(out, ", on the stack of thread %" PRIu32 "%s%s", stack->thread->tid,
			       function ? " in frame " : "", function ?: "");
	} else if (holder != HC_NO_ID) {
		uint64_t address = hc_heap_get(analysis->heap, holder).address;
		hc_text_printf(out, ", at +0x%" PRIx64 " in the allocation at %" PRIx64,
			       slot - address, address);
	} else {
		hc_text_printf(out, ", at %" PRIx64, slot);
	}
}

const char *hc_doubt_reason(const struct hc_doubts *doubts, hc_id id)
{
	static const char *const reasons[KINDS] = {
		NULL,
		"held only by a finished thread that was never joined",
		"held only by libc's list of open streams: a FILE that was never closed",
		"held only by a stack slot that its function has not written",
		"held only by words that look stale",
		"may be held by a pointer with high tag bits",
		"may be held by a pointer at an unaligned offset",
		"may be held by a pointer one past its end"};
	enum hc_doubt kind = hc_doubt_of(doubts, id);
	const uint64_t *slot =
		kind >= HC_DOUBT_UNWRITTEN_SLOT ? hc_map_find(&doubts->slots, id) : NULL;
	HC_AUTO_TEXT sentence = {0};

	if (!slot)
		return reasons[kind];
	hc_text_add(&sentence, reasons[kind]);
	write_place(doubts->analysis, *slot, &sentence);
	return hc_names_intern(doubts->sentences, sentence.chars);
}
