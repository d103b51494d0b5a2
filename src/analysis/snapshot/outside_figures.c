// How much lies outside malloc, in figures that two cores can be compared by.
#include <heapcore/analysis/outside.h>

#include <heapcore/analysis/areas.h>
#include <heapcore/util/files.h>

static const struct {
	enum hc_memory_kind kind;
	const char *key, *description;
} uses[HC_OUTSIDE_USES] = {
	{HC_MEMORY_MAPPINGS, "anonymous", "anonymous mappings"},
	{HC_MEMORY_MAPPINGS, "files", "mapped files and shared memory"},
	{HC_MEMORY_STACKS, "threads", "stacks of running threads"},
	{HC_MEMORY_STACKS, "unjoined", "stacks of finished threads that were never joined"},
};

const char *hc_memory_kind_name(enum hc_memory_kind kind)
{
	return (const char *[]){"allocations", "mappings", "stacks"}[kind];
}

enum hc_memory_kind hc_outside_kind(enum hc_outside_use use)
{
	return uses[use].kind;
}

const char *hc_outside_key(enum hc_outside_use use)
{
	return uses[use].key;
}

const char *hc_outside_description(enum hc_outside_use use)
{
	return uses[use].description;
}

static uint64_t written_bytes(const struct hc_mem *mem, struct hc_range range)
{
	uint64_t bytes = 0;

	HC_EACH_SPAN(span, mem, range)
		for (uint64_t at = 0; at + HC_PAGE <= hc_range_size(span.range); at += HC_PAGE)
			bytes += hc_is_zero(span.bytes + at, HC_PAGE) ? 0 : HC_PAGE;
	return bytes;
}

// A pause often lands on the return from brk(), before malloc has noted what it got.
static bool is_fresh_break(const struct hc_analysis *analysis, struct hc_range range)
{
	const struct hc_heap *heap = analysis->heap;
	const struct hc_mem *mem = &analysis->core->mem;
	const struct hc_claim *below = HC_RANGE_FIND(&heap->claims, range.start - 1);

	return below && below->kind == HC_CLAIM_ARENA && heap->arenas.items[below->arena].is_main &&
	       hc_mem_segment(mem, range.start - 1) == hc_mem_segment(mem, range.start) &&
	       !written_bytes(mem, range);
}

// Left out are the main stack, whose size depends on the layout; stacks that glibc keeps for reuse,
// of which there is a limit; and the system's locales and caches, which depend on the environment.
void hc_outside_measure(struct hc_analysis *analysis,
			struct hc_outside_figures out[HC_OUTSIDE_USES])
{
	const struct hc_areas *areas = hc_analysis_areas(analysis);

	if (!areas)
		return;
	HC_EACH(area, &areas->all) {
		bool is_anonymous = area->kind == HC_AREA_ANONYMOUS && area->flags & HC_WRITE;
		if (!is_anonymous && (area->kind != HC_AREA_FILE || hc_is_system_file(area->name)))
			continue;
		if (is_anonymous && is_fresh_break(analysis, area->range))
			continue;
		struct hc_outside_figures *figures =
			&out[is_anonymous ? HC_OUTSIDE_ANONYMOUS : HC_OUTSIDE_FILES];
		hc_total_add(&figures->total, (struct hc_total){1, hc_range_size(area->range)});
		// Which files a core includes is up to its writer.
		figures->written +=
			is_anonymous ? written_bytes(&analysis->core->mem, area->range) : 0;
	}
	HC_EACH(stack, &analysis->process->stacks) {
		bool is_running = stack->kind == HC_STACK_THREAD && stack->handle;
		// A stack from malloc counts there.
		if ((is_running || stack->is_unjoined) &&
		    !hc_heap_region(analysis->heap, stack->range.start))
			hc_total_add(
				&out[is_running ? HC_OUTSIDE_THREADS : HC_OUTSIDE_UNJOINED_THREADS]
					 .total,
				(struct hc_total){1, hc_range_size(stack->range)});
	}
}

// A collector takes and returns whole arenas, and a pool has a thread more at one moment than at
// another. The loader's own mappings differ by a few pages with the layout.
struct hc_outside_figures
hc_outside_noise(enum hc_outside_use use, const struct hc_outside_figures *before, bool has_runtime)
{
	enum {
		STRAY_THREADS = 2,
		STRAY_PAGES = 64 << 10,
		WRITTEN_IN_WARMING_UP = 1 << 20,
		RUNTIME_ARENAS = 2 << 20
	};
	uint64_t arenas = has_runtime && use == HC_OUTSIDE_ANONYMOUS
				  ? RUNTIME_ARENAS + before->written / 8
				  : 0;

	return (struct hc_outside_figures){
		{STRAY_THREADS + (use == HC_OUTSIDE_THREADS ? before->total.count / 8 : 0),
		 STRAY_PAGES + arenas},
		WRITTEN_IN_WARMING_UP + before->written / 16 + arenas};
}
