// Tells a heap that is being changed from one that is damaged.
//
// A thread that was stopped inside malloc leaves its arena torn, and holds chunks that are on no
// list. The lock usually shows it, but a process with one thread takes none, and nor do the caches.
#include "glibc/threads.h"

#include <heapcore/util/text.h>

static bool crashed_in_malloc(const struct hc_glibc *glibc)
{
	const struct hc_core *core = glibc->core;

	return glibc->abort.meaning || (core->has_fault_address && core->threads.count &&
					hc_glibc_has_code_at(glibc, core->threads.items->pc));
}

static bool serves(const struct hc_arena *arena, const struct hc_thread *thread)
{
	HC_EACH(tid, &arena->tids)
		if (*tid == thread->tid)
			return true;
	return false;
}

static bool may_be_in_flux(const struct hc_glibc *glibc, size_t index)
{
	const struct hc_core *core = glibc->core;

	if (!glibc->arenas.items[index].is_locked)
		return glibc->busy_threads && core->threads.count == 1;
	// The thread that ran into the damage died with the lock in its hand.
	return !crashed_in_malloc(glibc) ||
	       (glibc->busy_threads &&
		!(glibc->abort.meaning &&
		  serves(&glibc->heap->arenas.items[index], core->threads.items)));
}

static void check_totals(const struct hc_glibc *glibc, struct hc_glibc_arena *arena)
{
	uint64_t top_field = hc_arena_top_field(glibc, arena);

	if (!arena->address || arena->faults.count || (!arena->system_mem && !arena->found_mem))
		return;
	if (arena->walked_top && arena->walked_top != arena->top)
		hc_fault_add(&arena->faults, HC_DAMAGE_WILD_WRITE,
			     (struct hc_range){top_field, top_field + glibc->word}, 0,
			     "the arena at 0x%" PRIx64 " has 0x%" PRIx64
			     " for its top chunk, which lies at 0x%" PRIx64,
			     arena->address, arena->top, arena->walked_top);
	else if (arena->found_mem > arena->system_mem && !arena->is_incomplete)
		hc_fault_add(
			&arena->faults, HC_DAMAGE_WILD_WRITE,
			(struct hc_range){arena->system_mem_at, arena->system_mem_at + glibc->word},
			0, "the arena at 0x%" PRIx64 " counts %s bytes, but has %s", arena->address,
			hc_grouped(arena->system_mem).text, hc_grouped(arena->found_mem).text);
}

static bool lacks_part(const struct hc_glibc_arena *arena)
{
	return arena->found_mem < arena->system_mem ||
	       (arena->system_mem && !arena->walked_top && !arena->faults.count);
}

static bool is_torn(const struct hc_glibc *glibc, const struct hc_glibc_arena *arena)
{
	return (arena->faults.count || lacks_part(arena)) &&
	       may_be_in_flux(glibc, arena - glibc->arenas.items);
}

// They are the only findings so far. A cache holds chunks of any arena, a torn one too.
static void drop_findings_in_caches(struct hc_heap *heap)
{
	while (heap->damage.count)
		free(HC_POP(&heap->damage).message);
}

void hc_glibc_judge_arenas(struct hc_glibc *glibc)
{
	size_t torn = 0;

	HC_EACH(arena, &glibc->arenas) {
		check_totals(glibc, arena);
		torn += is_torn(glibc, arena);
	}
	if (torn && !crashed_in_malloc(glibc))
		drop_findings_in_caches(glibc->heap);
	HC_EACH(arena, &glibc->arenas) {
		bool is_short = lacks_part(arena), in_flux = is_torn(glibc, arena);
		if (is_short && !in_flux && !glibc->core->missing_bytes && !glibc->lacks_memory)
			hc_caveats_gap(glibc->caveats,
				       "the arena at 0x%" PRIx64
				       " counts %s, of which %s were found%s; its state "
				       "is damaged or its memory is not in the core, so take the "
				       "core again",
				       arena->address, hc_human_size(arena->system_mem).text,
				       hc_human_size(arena->found_mem).text,
				       arena->walked_top ? "" : ", without its top");
		hc_faults_settle(glibc, &arena->faults,
				 in_flux || is_short || arena->is_incomplete);
	}
	if (!torn)
		return;
	glibc->heap->in_flux = true;
	hc_caveats_gap(
		glibc->caveats,
		"%zu arena%s in flux: the core caught a thread in the middle of an update; take "
		"another core, or use 'heapcore --pid PID', which tries again by itself",
		torn, torn == 1 ? " is" : "s are");
}
