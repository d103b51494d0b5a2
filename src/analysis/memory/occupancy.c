#include <heapcore/analysis/occupancy.h>

#include "analysis/memory/residency.h"

#include <heapcore/analysis/reach.h>
#include <heapcore/util/work.h>

enum {
	SMALLEST_STRETCH = 4096,
	MOST_IN_AN_ARENA = 1024,
	MOST_IN_ALL = 16384
};

struct mapping {
	struct hc_occupancy *map;
	const struct hc_heap *heap;
	uint64_t *offsets; // for each claim, where in its arena it starts
};

void hc_occupancy_destroy(struct hc_occupancy *occupancy)
{
	if (!occupancy)
		return;
	free(occupancy->stretches.items);
	free(occupancy->first);
	free(occupancy);
}

static bool is_of_an_arena(const struct hc_heap *heap, const struct hc_claim *claim)
{
	return claim && claim->kind == HC_CLAIM_ARENA && claim->arena < heap->arenas.count;
}

static void lay_out(struct mapping *mapping)
{
	const struct hc_heap *heap = mapping->heap;
	struct hc_occupancy *map = mapping->map;
	HC_FREE uint64_t *sizes = hc_alloc(heap->arenas.count + 1, sizeof(*sizes));
	uint64_t largest = 0, all = 0;

	HC_EACH(claim, &heap->claims) {
		if (!is_of_an_arena(heap, claim))
			continue;
		mapping->offsets[claim - heap->claims.items] = sizes[claim->arena];
		sizes[claim->arena] += hc_range_size(claim->range);
		all += hc_range_size(claim->range);
		largest = HC_MAX(largest, sizes[claim->arena]);
	}
	map->stretch_size = SMALLEST_STRETCH;
	while (largest / map->stretch_size > MOST_IN_AN_ARENA ||
	       all / map->stretch_size > MOST_IN_ALL)
		map->stretch_size *= 2;
	map->first = hc_alloc(heap->arenas.count + 1, sizeof(*map->first));
	for (size_t i = 0; i < heap->arenas.count; i++) {
		for (uint64_t left = sizes[i]; left; left -= HC_LAST(&map->stretches).size)
			HC_PUSH(&map->stretches, {.size = HC_MIN(left, map->stretch_size)});
		map->first[i + 1] = map->stretches.count;
	}
}

// Cuts the part that lies in one stretch off the start of `rest`, which is within the claim.
static struct hc_stretch *take_part(const struct mapping *mapping, const struct hc_claim *claim,
				    struct hc_range *rest, struct hc_range *part)
{
	const struct hc_occupancy *map = mapping->map;
	uint64_t offset = mapping->offsets[claim - mapping->heap->claims.items] + rest->start -
			  claim->range.start;
	uint64_t room = map->stretch_size - (offset & (map->stretch_size - 1));

	*part = (struct hc_range){rest->start, rest->start + HC_MIN(room, hc_range_size(*rest))};
	rest->start = part->end;
	return &map->stretches.items[map->first[claim->arena] +
				     (offset >> __builtin_ctzll(map->stretch_size))];
}

static void count_allocations(const struct mapping *mapping, const uint64_t *leaked)
{
	const struct hc_heap *heap = mapping->heap;
	const struct hc_claim *claim = NULL;

	HC_EACH_ALLOCATION(allocation, heap, heap->used, 0, heap->count) {
		if (!claim || !hc_range_has(claim->range, allocation.address))
			claim = HC_RANGE_FIND(&heap->claims, allocation.address);
		if (hc_cancelled())
			return;
		if (!is_of_an_arena(heap, claim))
			continue;
		struct hc_range rest = hc_allocation_range(&allocation), part;
		rest.start -= allocation.region->gap;
		for (rest = hc_range_common(rest, claim->range); hc_range_size(rest);) {
			struct hc_stretch *stretch = take_part(mapping, claim, &rest, &part);
			stretch->used += hc_range_size(part);
			stretch->leaked +=
				hc_bit_test(leaked, allocation.id) ? hc_range_size(part) : 0;
		}
	}
}

static void count_pages(const struct mapping *mapping, const struct hc_core *core)
{
	struct hc_pages pages = hc_pages_read(core);

	HC_EACH(claim, &mapping->heap->claims) {
		struct hc_range rest = claim->range, part;
		while (is_of_an_arena(mapping->heap, claim) && hc_range_size(rest) &&
		       !hc_cancelled()) {
			struct hc_stretch *stretch = take_part(mapping, claim, &rest, &part);
			stretch->resident += hc_pages_resident(&pages, part);
		}
	}
	free(pages.file_holes.items);
}

static void count_unreadable(const struct mapping *mapping, const hc_ranges *unreadable)
{
	HC_EACH(claim, &mapping->heap->claims) {
		for (size_t i = HC_RANGE_INDEX(unreadable, claim->range.start);
		     is_of_an_arena(mapping->heap, claim) && i < unreadable->count &&
		     unreadable->items[i].start < claim->range.end;
		     i++) {
			struct hc_range rest = hc_range_common(unreadable->items[i], claim->range);
			for (struct hc_range part; hc_range_size(rest);) {
				struct hc_stretch *stretch =
					take_part(mapping, claim, &rest, &part);
				stretch->unreadable += hc_range_size(part);
			}
		}
	}
}

struct hc_occupancy *hc_occupancy_create(struct hc_analysis *analysis)
{
	const uint64_t *leaked = hc_analysis_leaked(analysis);
	const struct hc_memory *memory = hc_analysis_memory(analysis);
	HC_AUTO(hc_occupancy) *map = HC_NEW(struct hc_occupancy);
	HC_FREE uint64_t *offsets = hc_alloc(analysis->heap->claims.count + 1, sizeof(*offsets));
	struct mapping mapping = {map, analysis->heap, offsets};

	if (!leaked || !memory)
		return NULL;
	lay_out(&mapping);
	count_allocations(&mapping, leaked);
	count_pages(&mapping, analysis->core);
	count_unreadable(&mapping, &memory->unreadable);
	return hc_cancelled() ? NULL : HC_TAKE(map);
}
