#include "glibc/threads.h"

#include "glibc/lists.h"

enum {
	FRAMES_OF_MALLOC = 384
};

bool hc_glibc_has_code_at(const struct hc_glibc *glibc, uint64_t pc)
{
	const struct hc_module *module = hc_core_module(glibc->core, pc);

	if (module && glibc->word == 4 && module->name[0] == '[')
		return true;
	HC_EACH(arena, &glibc->arenas)
		if (!arena->is_main || (module && hc_range_has(module->range, arena->address)))
			return arena->is_main;
	return false;
}

// `among` has a bit for each register.
static bool points_into(const struct hc_glibc *glibc, const struct hc_thread *thread,
			uint64_t among, struct hc_range range)
{
	HC_EACH_BIT(i, &among, glibc->core->arch->register_count)
		if (hc_range_has(range, thread->registers[i]))
			return true;
	return false;
}

// Within libc; anywhere else counts as waiting.
static enum hc_activity activity_of(const struct hc_glibc *glibc, const struct hc_thread *thread)
{
	const struct hc_core *core = glibc->core;

	if ((core->crashed && thread == core->threads.items) ||
	    !hc_glibc_has_code_at(glibc, thread->pc))
		return HC_WAITS;
	enum hc_activity activity = core->arch->activity(glibc->mem, thread->registers);
	if (activity != HC_MAY_WAIT)
		return activity;
	// These registers are restored on the way out of malloc, so there an arena is no leftover.
	HC_EACH(arena, &glibc->arenas)
		if (points_into(glibc, thread, core->arch->preserved,
				(struct hc_range){arena->address, arena->address + arena->size}))
			return glibc->abort.meaning ? HC_MAY_WAIT : HC_RUNS;
	return HC_MAY_WAIT;
}

static const struct hc_interruption *interruption_of(const struct hc_glibc *glibc,
						     const struct hc_thread *thread)
{
	return &glibc->process->interruptions[thread - glibc->core->threads.items];
}

bool hc_thread_is_busy(const struct hc_glibc *glibc, const struct hc_thread *thread)
{
	const struct hc_interruption *interruption = interruption_of(glibc, thread);

	return activity_of(glibc, thread) == HC_RUNS ||
	       (interruption->was_working && hc_glibc_has_code_at(glibc, interruption->pc));
}

bool hc_thread_may_change(const struct hc_glibc *glibc, const struct hc_thread *thread,
			  struct hc_range state)
{
	return hc_thread_is_busy(glibc, thread) ||
	       (activity_of(glibc, thread) == HC_MAY_WAIT && !glibc->abort.meaning &&
		points_into(glibc, thread, UINT64_MAX, state));
}

// While a fast bin is being merged, its rest hangs from the chunk in hand.
static void pin_chain(struct hc_glibc *glibc, struct hc_map *pinned, uint64_t chunk)
{
	uint64_t size = hc_chunk_size(hc_chunk_size_word(glibc, chunk));

	for (;;) {
		uint64_t user = hc_chunk_user(glibc, chunk);
		hc_id id = hc_heap_find_start(glibc->heap, user);
		if (!hc_heap_is_used(glibc->heap, id) ||
		    hc_chunk_size(hc_chunk_size_word(glibc, chunk)) != size ||
		    (*hc_map_at(pinned, id))++)
			return;
		HC_PUSH(&glibc->heap->pins, {id, NULL});
		chunk = hc_list_decode(glibc, user, hc_mem_peek(glibc->mem, user));
	}
}

static void pin_words(struct hc_glibc *glibc, struct hc_map *pinned, struct hc_range range)
{
	struct hc_words words = {.mem = glibc->mem, .rest = range};

	while (hc_words_next(&words))
		pin_chain(glibc, pinned, words.value);
}

static bool mentions(const struct hc_glibc *glibc, struct hc_range range,
		     const struct hc_map *values)
{
	struct hc_words words = {.mem = glibc->mem, .rest = range};

	while (hc_words_next(&words))
		if (hc_map_find(values, words.value))
			return true;
	return false;
}

// Inside malloc and free, a chunk is known by its header, which lies outside the allocation.
void hc_glibc_pin_in_transit(struct hc_glibc *glibc)
{
	const struct hc_core *core = glibc->core;

	HC_AUTO_MAP pinned = {0};
	HC_AUTO_MAP locks = {0};

	HC_EACH(arena, &glibc->arenas)
		hc_map_at(&locks, arena->address);
	HC_EACH(thread, &core->threads) {
		const struct hc_interruption *interruption = interruption_of(glibc, thread);
		if (hc_glibc_has_code_at(glibc, interruption->pc) &&
		    (interruption->was_working ||
		     mentions(glibc, interruption->registers, &locks))) {
			pin_words(glibc, &pinned, interruption->registers);
			pin_words(glibc, &pinned,
				  (struct hc_range){interruption->sp,
						    interruption->sp + FRAMES_OF_MALLOC});
		}
		// One that waits for an arena's lock has changed nothing yet, but holds its chunk.
		if (activity_of(glibc, thread) != HC_RUNS &&
		    !hc_map_find(&locks, thread->registers[core->arch->first_argument]))
			continue;
		for (unsigned i = 0; i < core->arch->register_count; i++)
			pin_chain(glibc, &pinned, thread->registers[i]);
		pin_words(glibc, &pinned,
			  (struct hc_range){thread->sp, thread->sp + FRAMES_OF_MALLOC});
	}
}
