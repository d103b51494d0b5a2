// Ways to narrow and to order a set.
#include "analysis/sets/links.h"

#include <heapcore/analysis/resident.h>
#include <heapcore/heap/allocator.h>

#include <strings.h>

struct size_filter {
	const struct hc_heap *heap;
	uint64_t *members;
	uint64_t smallest, largest;
};

static void filter_block(void *context, size_t from, size_t to, unsigned worker)
{
	const struct size_filter *filter = context;

	(void)worker;
	HC_EACH_ALLOCATION(allocation, filter->heap, filter->members, from, to)
		if (allocation.size < filter->smallest || allocation.size > filter->largest)
			hc_bit_clear(filter->members, allocation.id);
}

void hc_set_keep_sizes(const struct hc_heap *heap, struct hc_set *set, uint64_t smallest,
		       uint64_t largest)
{
	size_t kept = 0;

	if (set->members && (smallest || largest != UINT64_MAX))
		hc_heap_parallel(heap, "comparing sizes", filter_block,
				 &(struct size_filter){heap, set->members, smallest, largest});
	HC_EACH(area, &set->areas)
		if (hc_range_size(area->range) >= smallest && hc_range_size(area->range) <= largest)
			set->areas.items[kept++] = *area;
	set->areas.count = kept;
}

void hc_set_keep_allocator(const struct hc_heap *heap, struct hc_set *set, const char *name)
{
	HC_FREE uint64_t *made = hc_bitmap_create(heap->count);

	HC_EACH(region, &heap->regions)
		if (!strcasecmp(heap->allocators.items[region->allocator].ops->name, name))
			hc_bitmap_set_range(made, region->first_id,
					    region->first_id + region->count);
	hc_bitmap_intersect(set->members, made, heap->count);
}

void hc_set_keep_sample(const struct hc_heap *heap, struct hc_set *set, uint64_t base)
{
	uint64_t number = 0, wanted = 1;
	hc_id id;

	for (size_t position = 0; hc_set_next(heap, set, &position, &id);)
		if (++number == wanted)
			wanted *= HC_MIN(base, UINT32_MAX);
		else
			hc_bit_clear(set->members, id);
}

struct sized {
	uint64_t inverted_size;
	hc_id id;
};

static int compare_sized(const void *left, const void *right)
{
	const struct sized *a = left, *b = right;

	return a->inverted_size != b->inverted_size ? HC_COMPARE(a->inverted_size, b->inverted_size)
						    : HC_COMPARE(a->id, b->id);
}

static int compare_areas(const void *left, const void *right)
{
	const struct hc_area *a = left, *b = right;
	int by_size = HC_COMPARE(hc_range_size(b->range), hc_range_size(a->range));

	return by_size ? by_size : HC_COMPARE(a->range.start, b->range.start);
}

void hc_set_sort_by_size(struct hc_analysis *analysis, struct hc_set *set, bool by_resident,
			 uint64_t limit)
{
	enum {
		SORT_FROM = 4096
	};
	const struct hc_heap *heap = analysis->heap;
	HC_FREE_VEC HC_VEC(struct sized) kept = {0};
	struct sized last = {UINT64_MAX, HC_NO_ID}; // what comes after this cannot be shown

	HC_SORT(&set->areas, compare_areas);
	if (!set->members || !limit)
		return;
	HC_EACH_ALLOCATION(allocation, heap, set->members, 0, heap->count) {
		struct sized member = {
			~(by_resident ? hc_resident_bytes(analysis, &allocation) : allocation.size),
			allocation.id};
		if (compare_sized(&member, &last) > 0)
			continue;
		HC_PUSH(&kept, member);
		if (kept.count >= SORT_FROM && kept.count / 2 >= limit) {
			HC_SORT(&kept, compare_sized);
			kept.count = limit;
			last = HC_LAST(&kept);
		}
	}
	HC_SORT(&kept, compare_sized);
	set->order.count = 0;
	HC_EACH(member, &kept)
		HC_PUSH(&set->order, member->id);
}

static void count_incoming(void *counts, hc_id source, const hc_u32s *targets)
{
	(void)source;
	HC_EACH(target, targets)
		__atomic_fetch_add((uint32_t *)counts + *target, 1, __ATOMIC_RELAXED);
}

static void count_outgoing(void *counts, hc_id source, const hc_u32s *targets)
{
	((uint32_t *)counts)[source] = targets->count;
}

void hc_set_keep_linked(struct hc_analysis *analysis, struct hc_set *set,
			const struct hc_link_bound *bound, struct hc_skips skips)
{
	const struct hc_heap *heap = analysis->heap;
	bool is_incoming = bound->direction == HC_LINKS_IN;
	HC_FREE uint64_t *others = hc_bitmap_copy(
		bound->direction == HC_LINKS_TO_FREE ? heap->free : heap->used, heap->count);
	HC_FREE_TABLE uint32_t *counts = hc_alloc_table(heap->count, sizeof(*counts));
	struct hc_link_filter filter;

	if (!hc_link_filter_init(&filter, analysis, skips))
		return;
	if (bound->others)
		hc_bitmap_intersect(others, bound->others, heap->count);
	filter.sources = is_incoming ? others : set->members;
	filter.targets = is_incoming ? set->members : others;
	hc_links_visit(&filter, is_incoming ? count_incoming : count_outgoing, counts);
	HC_EACH_BIT(id, set->members, heap->count)
		if (counts[id] < bound->least || counts[id] > bound->most)
			hc_bit_clear(set->members, id);
}
