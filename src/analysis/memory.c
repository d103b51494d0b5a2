#include <heapcore/analysis/memory.h>

#include "analysis/residency.h"

#include <heapcore/analysis/areas.h>
#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	DEFAULT_MAP_THRESHOLD = 128 << 10,
	WORTH_ADVICE = 4 << 20
};

struct accounting {
	const struct hc_heap *heap;
	struct hc_pages pages;
	struct hc_memory *memory;
	uint64_t large_free; // in chunks that the default threshold would have mapped
};

// malloc_trim merges the fast bins first, then discards the whole pages of each free chunk, past
// its links. A run that reaches top joins that, and only the main arena's top shrinks.
static void add_free_run(struct accounting *accounting, uint32_t arena, struct hc_range run,
			 bool reaches_top)
{
	if (reaches_top && !accounting->heap->arenas.items[arena].top_shrinks)
		return;
	run.start += 4 * accounting->heap->mem->word;
	run.end -= reaches_top ? 0 : accounting->heap->mem->word;
	uint64_t bytes = hc_pages_resident(&accounting->pages, run);
	accounting->memory->arenas[arena].trimmable += bytes;
	accounting->memory->trimmable += bytes;
}

static void count_region(struct accounting *accounting, const struct hc_region *region)
{
	const struct hc_heap *heap = accounting->heap;
	struct hc_memory *memory = accounting->memory;
	bool in_arena = region->arena != HC_NO_ARENA;
	struct hc_arena_memory mapped = {0},
			       *arena = in_arena ? &memory->arenas[region->arena] : &mapped;
	hc_id top = in_arena ? heap->arenas.items[region->arena].top : HC_NO_ID;
	size_t from = region->first_id, to = from + region->count;
	struct hc_range run = {0};

	HC_EACH_ALLOCATION(allocation, heap, heap->used, from, to) {
		hc_total_add(&arena->used, (struct hc_total){1, allocation.size});
		memory->parts[in_arena ? HC_PART_USED_IN_ARENAS : HC_PART_USED_MAPPED] +=
			allocation.size;
		memory->used.count++;
		if (top - from < region->count)
			arena->last_used = allocation.id;
	}
	HC_EACH_ALLOCATION(allocation, heap, heap->free, from, to) {
		bool is_cached = hc_bit_test(heap->thread_cached, allocation.id);
		hc_total_add(&arena->free, (struct hc_total){1, allocation.size});
		memory->parts[is_cached		     ? HC_PART_CACHED
			      : allocation.id == top ? HC_PART_TOP
						     : HC_PART_BINNED] += allocation.size;
		accounting->large_free +=
			allocation.size >= DEFAULT_MAP_THRESHOLD ? allocation.size : 0;
		if (is_cached || !in_arena)
			continue;
		if (run.end + region->gap != allocation.address) {
			if (run.end)
				add_free_run(accounting, region->arena, run, false);
			run.start = allocation.address;
		}
		run.end = allocation.address + allocation.size;
	}
	if (run.end)
		add_free_run(accounting, region->arena, run, top - from < region->count);
}

static void count_areas(struct accounting *accounting, const struct hc_areas *areas)
{
	struct hc_memory *memory = accounting->memory;
	uint64_t heap_bytes = 0;

	HC_EACH(claim, &accounting->heap->claims) {
		if (claim->kind != HC_CLAIM_ARENA && claim->kind != HC_CLAIM_MAPPED)
			continue;
		uint64_t resident = hc_pages_resident(&accounting->pages, claim->range);
		heap_bytes += hc_range_size(claim->range);
		memory->resident_heap += resident;
		if (claim->kind == HC_CLAIM_ARENA)
			memory->arenas[claim->arena].resident += resident;
	}
	memory->used.bytes =
		memory->parts[HC_PART_USED_IN_ARENAS] + memory->parts[HC_PART_USED_MAPPED];
	memory->parts[HC_PART_OVERHEAD] =
		heap_bytes - HC_MIN(heap_bytes, memory->used.bytes + hc_memory_free(memory));
	HC_EACH(area, &areas->all) {
		if (area->kind == HC_AREA_ARENA || area->kind == HC_AREA_MAPPED_CHUNK ||
		    !(area->flags & HC_WRITE))
			continue;
		enum hc_part part = area->kind == HC_AREA_STACK	   ? HC_PART_STACKS
				    : area->kind == HC_AREA_MODULE ? HC_PART_MODULES
								   : HC_PART_OTHER;
		memory->parts[part] += hc_range_size(area->range);
		memory->resident[part] += hc_pages_resident(&accounting->pages, area->range);
	}
	for (int part = 0; part < HC_PARTS; part++)
		memory->total += memory->parts[part];
}

static void advise(const struct accounting *accounting)
{
	const struct hc_heap *heap = accounting->heap;
	struct hc_memory *memory = accounting->memory;
	uint64_t trimmable = memory->trimmable, most_in_one = 0;

	for (size_t i = 0; i < heap->arenas.count; i++)
		most_in_one = HC_MAX(most_in_one, memory->arenas[i].trimmable);
	if (trimmable < WORTH_ADVICE || trimmable < memory->resident_heap / 10)
		return;
	HC_PUSH(&memory->advice, hc_format("malloc_trim(0) would give back about %s of free memory "
					   "that is still resident.",
					   hc_human_size(trimmable).text));
	if (trimmable - most_in_one >= memory->resident_heap / 4)
		HC_PUSH(&memory->advice, hc_format("That memory is spread over %zu arenas, which "
						   "cannot reuse each other's; "
						   "MALLOC_ARENA_MAX=2 lets threads share it.",
						   heap->arenas.count));
	if (heap->map_threshold > DEFAULT_MAP_THRESHOLD &&
	    accounting->large_free >= memory->resident_heap / 4)
		HC_PUSH(&memory->advice, hc_format("The mmap threshold has risen to %s, so large "
						   "blocks stay in arenas when freed; "
						   "MALLOC_MMAP_THRESHOLD_=131072 holds it down.",
						   hc_human_size(heap->map_threshold).text));
}

static void *build_memory(struct hc_analysis *analysis)
{
	const struct hc_areas *areas = hc_analysis_areas(analysis);
	const struct hc_heap *heap = analysis->heap;

	if (!areas)
		return NULL;
	struct accounting accounting = {heap, hc_pages_read(analysis->core),
					HC_NEW(struct hc_memory), 0};
	struct hc_memory *memory = accounting.memory;
	memory->residency = accounting.pages.method;
	memory->arenas = hc_alloc(heap->arenas.count, sizeof(*memory->arenas));
	for (size_t i = 0; i < heap->arenas.count; i++)
		memory->arenas[i].last_used = HC_NO_ID;
	hc_progress_begin("adding up memory", heap->count);
	HC_EACH(region, &heap->regions) {
		if (!hc_cancelled())
			count_region(&accounting, region);
		hc_progress_add(region->count);
	}
	count_areas(&accounting, areas);
	advise(&accounting);
	free(accounting.pages.file_holes.items);
	return memory;
}

static void destroy_memory(void *result)
{
	struct hc_memory *memory = result;

	HC_EACH(sentence, &memory->advice)
		free(*sentence);
	free(memory->advice.items);
	free(memory->arenas);
	free(memory);
}

const struct hc_memory *hc_analysis_memory(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_memory, destroy_memory};

	return hc_analysis_stage(analysis, &stage);
}
