// Under a tracing collector every unreachable object is garbage. Where references are counted, an
// unreachable object is garbage only if the references to it add up to its count, and none of them
// is from something leaked. One with a higher count has lost a reference, and is never freed.
//
// A word of an extension's object may be a borrowed pointer that no count includes. That can make a
// leak look like garbage, but not the other way round.
#include "analysis/reach/garbage.h"

#include <heapcore/graph/edges.h>
#include <heapcore/runtime/runtime.h>
#include <heapcore/util/work.h>

static const struct hc_runtime_root garbage_root = {
	.name = "garbage, which the collector will free"};
static const struct hc_runtime_root immortal_root = {
	.name = "objects that the runtime never frees"};

struct sorting {
	const struct hc_roots *roots;
	uint64_t *unreached;
	uint64_t *by_fate[HC_FATE_IMMORTAL + 1];
	uint32_t *references; // by id, to counted objects
	uint64_t *lost;	      // the counted objects with a surplus
	struct hc_edges *edges;
};

static void sort_by_fate(void *context, size_t from, size_t to, unsigned worker)
{
	struct sorting *sorting = context;

	(void)worker;
	HC_EACH_ALLOCATION(block, sorting->roots->heap, sorting->unreached, from, to)
		hc_bit_set(sorting->by_fate[hc_script_life_of(sorting->roots->heap, &block).fate],
			   block.id);
}

static void count_links(void *context, const struct hc_link *links, size_t count)
{
	struct sorting *sorting = context;
	const struct hc_heap *heap = sorting->roots->heap;

	for (const struct hc_link *link = links; link < links + count; link++) {
		if (!hc_bit_test(sorting->by_fate[HC_FATE_COUNTED], link->target))
			continue;
		struct hc_allocation target = hc_heap_get(heap, link->target);
		if (hc_script_life_of(heap, &target).address == link->value)
			__atomic_fetch_add(&sorting->references[link->target], 1, __ATOMIC_RELAXED);
	}
}

static void count_references(void *context, size_t from, size_t to, unsigned worker)
{
	struct sorting *sorting = context;

	(void)worker;
	hc_scan_links(sorting->roots, sorting->unreached, from, to, count_links, sorting);
}

static void find_surplus(void *context, size_t from, size_t to, unsigned worker)
{
	struct sorting *sorting = context;
	const struct hc_heap *heap = sorting->roots->heap;

	(void)worker;
	HC_EACH_ALLOCATION(block, heap, sorting->by_fate[HC_FATE_COUNTED], from, to)
		if (hc_script_life_of(heap, &block).count > sorting->references[block.id])
			hc_bit_set(sorting->lost, block.id);
}

// The caller frees the result.
static uint64_t *reached_from(const struct sorting *sorting, const uint64_t *starts)
{
	uint64_t *reached = hc_bitmap_copy(starts, sorting->edges->count);

	hc_edges_spread(sorting->edges, true, reached);
	return reached;
}

// Drops from `collected` what has a surplus, and what that or a lost block of malloc's holds.
static void drop_the_lost(struct sorting *sorting, uint64_t *collected)
{
	const struct hc_heap *heap = sorting->roots->heap;
	HC_FREE uint64_t *lost = sorting->lost = hc_bitmap_copy(sorting->unreached, heap->count);
	HC_FREE uint64_t *held_by_objects = reached_from(sorting, collected);
	HC_FREE_TABLE uint32_t *references = hc_alloc_table(heap->count, sizeof(*references));

	hc_bitmap_subtract(lost, held_by_objects, heap->count);
	sorting->references = references;
	hc_heap_parallel(heap, "counting references", count_references, sorting);
	hc_heap_parallel(heap, "counting references", find_surplus, sorting);
	hc_edges_spread(sorting->edges, true, lost);
	hc_bitmap_subtract(collected, lost, heap->count);
	sorting->references = NULL;
	sorting->lost = NULL;
}

typedef HC_VEC(struct hc_root_value) root_values;

static void add_root(const struct sorting *sorting, hc_id id, const struct hc_runtime_root *root,
		     uint64_t *reached, root_values *out)
{
	HC_FREE_VEC hc_u32s pending = {0};

	HC_PUSH(out, {.value = hc_heap_get(sorting->roots->heap, id).address,
		      .kind = HC_ROOT_ALLOCATOR,
		      .register_index = -1,
		      .is_unreachable = true,
		      .runtime = root});
	hc_bit_set(reached, id);
	HC_PUSH(&pending, id);
	while (pending.count) {
		struct hc_edge_list list = hc_edges_from(sorting->edges, HC_POP(&pending));
		HC_EACH(edge, &list)
			if (hc_bit_set_shared(reached, *edge & ~HC_WEAK))
				HC_PUSH(&pending, *edge & ~HC_WEAK);
	}
}

// Roots go to the objects that no other leads to, and then to one of each cycle.
static void add_roots(const struct sorting *sorting, const uint64_t *objects,
		      const struct hc_runtime_root *root, uint64_t *reached, root_values *out)
{
	size_t count = sorting->edges->count;
	HC_FREE uint64_t *all = reached_from(sorting, objects);
	HC_FREE uint64_t *heads = hc_bitmap_copy(objects, count);

	HC_EACH_BIT(id, all, count) {
		struct hc_edge_list list = hc_edges_from(sorting->edges, id);
		HC_EACH(edge, &list)
			hc_bit_clear(heads, *edge & ~HC_WEAK);
	}
	for (int round = 0; round < 2; round++) {
		const uint64_t *starts = round ? objects : heads;
		HC_EACH_BIT(id, starts, count)
			if (!hc_bit_test(reached, id) && !hc_cancelled())
				add_root(sorting, id, root, reached, out);
	}
}

static uint64_t *find_garbage(struct sorting *sorting, uint64_t *anchored, root_values *values)
{
	size_t count = sorting->roots->heap->count;
	uint64_t *collected = sorting->by_fate[HC_FATE_COLLECTED];

	add_roots(sorting, sorting->by_fate[HC_FATE_IMMORTAL], &immortal_root, anchored, values);
	hc_bitmap_subtract(sorting->unreached, anchored, count);
	hc_bitmap_unite(collected, sorting->by_fate[HC_FATE_COUNTED], count);
	if (hc_bitmap_count(sorting->by_fate[HC_FATE_COUNTED], count))
		drop_the_lost(sorting, collected);
	add_roots(sorting, collected, &garbage_root, anchored, values);
	uint64_t *garbage = hc_bitmap_copy(anchored, count);
	hc_bitmap_intersect(garbage, sorting->unreached, count);
	return garbage;
}

uint64_t *hc_anchor_garbage(struct hc_roots *roots, struct hc_marks *marks)
{
	const struct hc_heap *heap = roots->heap;
	struct sorting sorting = {roots, .unreached = hc_bitmap_copy(heap->used, heap->count)};
	HC_FREE uint64_t *anchored = hc_bitmap_create(heap->count);
	HC_FREE_VEC root_values values = {0};
	HC_FREE uint64_t *garbage = NULL;

	hc_bitmap_subtract(sorting.unreached, marks->reached, heap->count);
	for (size_t fate = 0; fate < HC_LENGTH(sorting.by_fate); fate++)
		sorting.by_fate[fate] = hc_bitmap_create(heap->count);
	hc_heap_parallel(heap, "finding garbage", sort_by_fate, &sorting);
	sorting.edges =
		hc_edges_create(roots, &(struct hc_edge_rules){.members = sorting.unreached});
	if (!hc_cancelled())
		garbage = find_garbage(&sorting, anchored, &values);
	hc_edges_destroy(sorting.edges);
	for (size_t fate = 0; fate < HC_LENGTH(sorting.by_fate); fate++)
		free(sorting.by_fate[fate]);
	free(sorting.unreached);
	if (hc_cancelled())
		return NULL;
	HC_EACH(value, &values)
		HC_PUSH(&roots->values, *value);
	hc_bitmap_unite(marks->reached, anchored, heap->count);
	hc_bitmap_unite(marks->surely_reached, anchored, heap->count);
	return HC_TAKE(garbage);
}
