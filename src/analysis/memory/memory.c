#include <heapcore/analysis/memory.h>

#include "analysis/memory/holes.h"

#include <heapcore/analysis/areas.h>
#include <heapcore/util/work.h>

static bool is_counted(const struct hc_claim *claim)
{
	return claim->kind != HC_CLAIM_RESERVE && claim->kind != HC_CLAIM_STATE;
}

static void count_used(struct hc_memory *memory, const struct hc_heap *heap,
		       const struct hc_region *region)
{
	struct hc_total used = {0};
	bool in_arena = region->arena != HC_NO_ARENA;

	HC_EACH_ALLOCATION(allocation, heap, heap->used, region->first_id,
			   region->first_id + region->count)
		hc_total_add(&used, (struct hc_total){1, allocation.size});
	hc_total_add(&memory->used, used);
	memory->parts[in_arena ? HC_PART_USED_IN_ARENAS : HC_PART_USED_MAPPED] += used.bytes;
	memory->allocators[region->allocator].used += used.bytes;
	if (in_arena)
		hc_total_add(&memory->arenas[region->arena].used, used);
}

// Appends the parts of a range that lie in no block. A block's size is often known where its bytes
// are not.
static void add_outside_blocks(const struct hc_heap *heap, struct hc_range range, hc_ranges *out)
{
	for (size_t i = HC_RANGE_INDEX(&heap->regions, range.start);
	     i < heap->regions.count && heap->regions.items[i].range.start < range.end; i++) {
		struct hc_range region = heap->regions.items[i].range;
		HC_PUSH(out, {range.start, region.start});
		range.start = region.end;
	}
	HC_PUSH(out, range);
}

static void find_unreadable(struct hc_memory *memory, const struct hc_heap *heap)
{
	HC_EACH(range, &heap->lost)
		HC_PUSH(&memory->unreadable, *range);
	HC_EACH(segment, &heap->mem->segments) {
		struct hc_range cut = {segment->range.start + segment->present,
				       segment->range.start + segment->promised};
		for (size_t i = HC_RANGE_INDEX(&heap->claims, cut.start);
		     hc_range_size(cut) && i < heap->claims.count &&
		     heap->claims.items[i].range.start < cut.end;
		     i++)
			if (is_counted(&heap->claims.items[i]))
				add_outside_blocks(
					heap, hc_range_common(cut, heap->claims.items[i].range),
					&memory->unreadable);
	}
	hc_ranges_normalize(&memory->unreadable);
}

static void count_claims(struct hc_memory *memory, const struct hc_heap *heap,
			 const struct hc_pages *pages)
{
	HC_FREE uint64_t *claimed = hc_alloc(heap->allocators.count + 1, sizeof(*claimed));

	HC_EACH(claim, &heap->claims) {
		if (!is_counted(claim))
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
		if (hc_cancelled())
			break;
		count_used(memory, heap, region);
		hc_holes_add_region(memory, heap, &pages, region);
		hc_progress_add(region->count);
	}
	hc_holes_sum_up(memory, heap);
	find_unreadable(memory, heap);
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
	free(memory->unreadable.items);
	free(memory->neighbours.items);
	free(memory->arenas);
	free(memory->allocators);
	free(memory);
}

const struct hc_memory *hc_analysis_memory(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_memory, destroy_memory};

	return hc_analysis_stage(analysis, &stage);
}
