// Where a main arena's memory lies. Nothing lists it: one piece follows from the totals, and
// pieces that malloc mapped when the break could not grow must be searched for.
#include "glibc/chain.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

// The end of the mappings that follow each other without a break from this address.
static uint64_t mapped_end(const struct hc_mem *mem, uint64_t address)
{
	const struct hc_segment *segment = hc_mem_segment(mem, address);
	const struct hc_segment *last = mem->segments.items + mem->segments.count - 1;

	while (segment && segment < last && segment[1].range.start == segment->range.end)
		segment++;
	return segment ? segment->range.end : address;
}

static void add_run(struct hc_glibc *glibc, struct hc_glibc_arena *arena, struct hc_range memory)
{
	HC_PUSH(&glibc->runs, {.memory = memory,
			       .first = hc_chunk_at_or_after(glibc, memory.start),
			       .arena = arena - glibc->arenas.items});
	arena->found_mem += hc_range_size(memory);
}

static bool is_heap_range(const struct hc_mem *mem, struct hc_range range)
{
	return hc_range_size(range) && range.end % HC_PAGE == 0 &&
	       hc_mem_segment(mem, range.start) && hc_mem_segment(mem, range.end - 1);
}

// Any two of the start, the total and top's end give the range, so one may be damaged.
static void add_contiguous(struct hc_glibc *glibc, struct hc_glibc_arena *arena)
{
	uint64_t top_end = arena->top + hc_chunk_size(hc_chunk_size_word(glibc, arena->top));
	struct hc_range choices[] = {{arena->sbrk_base, top_end},
				     {arena->sbrk_base, arena->sbrk_base + arena->system_mem},
				     {top_end - arena->system_mem, top_end}};
	for (size_t i = 0; i < HC_LENGTH(choices) && !arena->found_mem; i++)
		if (is_heap_range(glibc->mem, choices[i]))
			add_run(glibc, arena, choices[i]);
	// While the heap shrinks, the break moves before any of the three does.
	struct hc_range left = {arena->sbrk_base, mapped_end(glibc->mem, arena->sbrk_base)};
	if (!arena->found_mem && hc_range_has(left, arena->top) && left.end < top_end)
		add_run(glibc, arena, left);
}

// The end of the run that starts here, or 0.
static uint64_t follow_run(const struct hc_glibc *glibc, struct hc_chain *chain, uint64_t chunk,
			   bool past_damage)
{
	for (;;) {
		uint64_t steps = UINT64_MAX;
		enum hc_step step = hc_chain_follow(chain, &chunk, &steps);
		if (step == HC_STEP_FENCE)
			return hc_align_up(chunk + 1, HC_PAGE);
		if (step == HC_STEP_TOP)
			return chunk + hc_chunk_size(hc_chunk_size_word(glibc, chunk));
		if (!past_damage || UINT64_MAX - steps < HC_STEPS_AFTER_DAMAGE ||
		    chunk == chain->top)
			return 0;
		chunk = hc_chain_resume(chain, chunk + 1, HC_STEPS_AFTER_DAMAGE);
	}
}

// From the first break on, over whatever others took with sbrk in between.
static void add_from_break(struct hc_glibc *glibc, struct hc_glibc_arena *arena)
{
	const struct hc_segment *segment = hc_mem_segment(glibc->mem, arena->sbrk_base);
	struct hc_range area = {arena->sbrk_base, mapped_end(glibc->mem, arena->sbrk_base)};
	struct hc_chain chain = hc_chain_begin(glibc, arena, area, false);

	for (uint64_t start = area.start, end; segment && start;) {
		end = follow_run(glibc, &chain, hc_chunk_at_or_after(glibc, start), true);
		if (!end)
			break;
		add_run(glibc, arena, (struct hc_range){start, end});
		segment = hc_mem_segment(glibc->mem, end);
		if (hc_range_has((struct hc_range){start, end}, arena->top) || !segment ||
		    arena->found_mem >= arena->system_mem)
			break;
		chain.end = segment->range.end;
		start = hc_chain_resume(&chain, end, HC_STEPS_AFTER_GAP);
		chain.end = area.end;
		// While the arena was contiguous, it counted what lay in between as its own.
		arena->skipped_mem += start ? start - end : 0;
	}
}

static bool lacks_memory(const struct hc_glibc_arena *arena)
{
	return arena->is_main && !arena->is_contiguous && arena->found_mem != arena->system_mem &&
	       arena->found_mem + arena->skipped_mem != arena->system_mem;
}

static void search_range(struct hc_glibc *glibc, struct hc_glibc_arena *arena,
			 struct hc_range range, bool past_damage)
{
	struct hc_chain chain = hc_chain_begin(glibc, arena, range, false);

	for (uint64_t page = hc_align_up(range.start, HC_PAGE);
	     page < range.end && lacks_memory(arena) && !hc_cancelled(); page += HC_PAGE) {
		struct hc_span data =
			hc_mem_first_span(glibc->mem, (struct hc_range){page, range.end});
		if (!data.bytes)
			break;
		page = hc_align_up(data.range.start, HC_PAGE);
		uint64_t chunk = hc_chunk_at_or_after(glibc, page);
		if (hc_mem_peek(glibc->mem, chunk) ||
		    (hc_chunk_size_word(glibc, chunk) & FLAG_BITS) != PREV_INUSE)
			continue;
		uint64_t end = follow_run(glibc, &chain, chunk, past_damage);
		if (end &&
		    end - page <= arena->system_mem - HC_MIN(arena->found_mem, arena->system_mem)) {
			add_run(glibc, arena, (struct hc_range){page, end});
			page = end - HC_PAGE;
		}
	}
}

static void search_pieces(struct hc_glibc *glibc, struct hc_glibc_arena *arena, bool past_damage)
{
	HC_FREE_VEC hc_ranges unowned = {0};

	hc_glibc_unowned(glibc, &unowned);
	HC_EACH(range, &unowned)
		search_range(glibc, arena, *range, past_damage);
}

// A cut takes libc's data before it takes the heap, which can still be walked from its start.
static void add_orphan_heap(struct hc_glibc *glibc)
{
	enum {
		CONVINCING = 3
	};
	HC_FREE_VEC hc_ranges unowned = {0};
	struct hc_glibc_arena orphan = {.is_main = true, .is_incomplete = true};

	hc_glibc_unowned(glibc, &unowned);
	HC_EACH(range, &unowned) {
		struct hc_chain chain = hc_chain_begin(glibc, &orphan, *range, true);
		uint64_t chunk = hc_chunk_at_or_after(glibc, range->start),
			 steps = HC_STEPS_AFTER_DAMAGE;
		if (hc_mem_peek(glibc->mem, chunk) ||
		    (hc_chain_follow(&chain, &chunk, &steps) == HC_STEP_BROKEN) ||
		    HC_STEPS_AFTER_DAMAGE - steps < CONVINCING)
			continue;
		HC_PUSH(&glibc->arenas, orphan);
		add_run(glibc, &HC_LAST(&glibc->arenas), *range);
		return;
	}
}

void hc_glibc_find_main_runs(struct hc_glibc *glibc)
{
	bool has_main = false;

	HC_EACH(arena, &glibc->arenas) {
		has_main |= arena->is_main;
		if (!arena->is_main || !arena->system_mem)
			continue;
		if (arena->is_contiguous)
			add_contiguous(glibc, arena);
		else
			add_from_break(glibc, arena);
	}
	for (int past_damage = 0; past_damage < 2; past_damage++)
		HC_EACH(arena, &glibc->arenas)
			if (lacks_memory(arena))
				search_pieces(glibc, arena, past_damage);
	HC_EACH(arena, &glibc->arenas)
		if (arena->found_mem + arena->skipped_mem == arena->system_mem)
			arena->found_mem = arena->system_mem;
	if (!has_main)
		add_orphan_heap(glibc);
}
