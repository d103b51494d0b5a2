#include <heapcore/analysis/memory.h>

#include "analysis/memory/residency.h"

#include <heapcore/analysis/areas.h>
#include <heapcore/util/work.h>

static struct hc_total sum_region(const struct hc_heap *heap, const struct hc_region *region,
				  const uint64_t *members)
{
	struct hc_total total = {0};

	HC_EACH_ALLOCATION(allocation, heap, members, region->first_id,
			   region->first_id + region->count)
		hc_total_add(&total, (struct hc_total){1, allocation.size});
	return total;
}

static void count_region(struct hc_memory *memory, const struct hc_heap *heap,
			 const struct hc_region *region)
{
	struct hc_total used = sum_region(heap, region, heap->used);
	struct hc_total unused = sum_region(heap, region, heap->free);
	bool in_arena = region->arena != HC_NO_ARENA;

	hc_total_add(&memory->used, used);
	memory->parts[in_arena ? HC_PART_USED_IN_ARENAS : HC_PART_USED_MAPPED] += used.bytes;
	memory->parts[HC_PART_FREE] += unused.bytes;
	memory->allocators[region->allocator].used += used.bytes;
	memory->allocators[region->allocator].free += unused.bytes;
	if (in_arena) {
		hc_total_add(&memory->arenas[region->arena].used, used);
		hc_total_add(&memory->arenas[region->arena].free, unused);
	}
}

static void count_claims(struct hc_memory *memory, const struct hc_heap *heap,
			 const struct hc_pages *pages)
{
	HC_FREE uint64_t *claimed = hc_alloc(heap->allocators.count + 1, sizeof(*claimed));

	HC_EACH(claim, &heap->claims) {
		if (claim->kind == HC_CLAIM_RESERVE || claim->kind == HC_CLAIM_STATE)
			continue;
		uint64_t resident = hc_pages_resident(pages, claim->range);
		size_t owner = hc_heap_claimant(heap, claim);
		claimed[owner] += hc_range_size(claim->range);
		memory->allocators[owner].resident += resident;
		memory->resident_heap += resident;
		if (claim->kind == HC_CLAIM_ARENA)
			memory->arenas[claim->arena].resident += resident;
	}
	for (size_t i = 0; i < heap->allocators.count; i++) {
		struct hc_allocator_memory *figures = &memory->allocators[i];
		figures->overhead = claimed[i] - HC_MIN(claimed[i], figures->used + figures->free);
		memory->parts[HC_PART_OVERHEAD] += figures->overhead;
	}
}

static void count_areas(struct hc_memory *memory, const struct hc_areas *areas,
			const struct hc_pages *pages)
{
	HC_EACH(area, &areas->all) {
		if (area->kind == HC_AREA_ARENA || area->kind == HC_AREA_MAPPED_CHUNK ||
		    !(area->flags & HC_WRITE))
			continue;
		enum hc_part part = area->kind == HC_AREA_STACK	   ? HC_PART_STACKS
				    : area->kind == HC_AREA_MODULE ? HC_PART_MODULES
								   : HC_PART_OTHER;
		memory->parts[part] += hc_range_size(area->range);
		memory->reserved += area->kind == HC_AREA_RESERVE ? hc_range_size(area->range) : 0;
		memory->resident[part] += hc_pages_resident(pages, area->range);
	}
	for (int part = 0; part < HC_PARTS; part++)
		memory->total += memory->parts[part];
}

static uint64_t resident_in(const void *pages, struct hc_range range)
{
	return hc_pages_resident(pages, range);
}

static int compare_classes(const void *left, const void *right)
{
	const struct hc_size_class *a = left, *b = right;

	return HC_COMPARE(b->free, a->free) ?: HC_COMPARE(a->size, b->size) ?: strcmp(a->allocator, b->allocator);
}

static void ask_allocators(struct hc_memory *memory, const struct hc_heap *heap,
			   const struct hc_pages *pages)
{
	struct hc_account account = {.resident = resident_in,
				     .context = pages,
				     .resident_heap = memory->resident_heap,
				     .arenas = memory->arenas,
				     .allocators = memory->allocators};

	hc_heap_account(heap, &account);
	memory->free_parts = account.free_parts;
	memory->advice = account.advice;
	memory->classes = account.classes;
	HC_SORT(&memory->classes, compare_classes);
	for (size_t i = 0; i < heap->arenas.count; i++)
		memory->trimmable += memory->arenas[i].trimmable;
}

static void *build_memory(struct hc_analysis *analysis)
{
	const struct hc_areas *areas = hc_analysis_areas(analysis);
	const struct hc_heap *heap = analysis->heap;

	if (!areas)
		return NULL;
	struct hc_pages pages = hc_pages_read(analysis->core);
	struct hc_memory *memory = HC_NEW(struct hc_memory);
	memory->residency = pages.method;
	memory->arenas = hc_alloc(heap->arenas.count, sizeof(*memory->arenas));
	memory->allocators = hc_alloc(heap->allocators.count + 1, sizeof(*memory->allocators));
	hc_progress_begin("adding up memory", heap->count);
	HC_EACH(region, &heap->regions) {
		if (!hc_cancelled())
			count_region(memory, heap, region);
		hc_progress_add(region->count);
	}
	count_claims(memory, heap, &pages);
	count_areas(memory, areas, &pages);
	ask_allocators(memory, heap, &pages);
	free(pages.file_holes.items);
	return memory;
}

static void destroy_memory(void *result)
{
	struct hc_memory *memory = result;

	HC_EACH(sentence, &memory->advice)
		free(*sentence);
	free(memory->advice.items);
	free(memory->free_parts.items);
	free(memory->classes.items);
	free(memory->arenas);
	free(memory->allocators);
	free(memory);
}

const struct hc_memory *hc_analysis_memory(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_memory, destroy_memory};

	return hc_analysis_stage(analysis, &stage);
}
