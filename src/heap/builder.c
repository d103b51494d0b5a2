#include <heapcore/heap/builder.h>

#include "heap/steps.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#include <assert.h>

// Only in a damaged core does one allocator give a byte two owners; the first keeps it. Returns how
// many items went, other than empty ones.
static size_t drop_overlaps(void *items, size_t *count, size_t item_size)
{
	char *bytes = items;
	size_t kept = 0, dropped = 0;
	uint64_t end = 0;

	hc_sort(items, *count, item_size, hc_compare_u64);
	for (size_t i = 0; i < *count; i++) {
		const struct hc_range *range = (const void *)(bytes + i * item_size);
		dropped += range->start < end && hc_range_size(*range);
		if (range->start < end || !hc_range_size(*range))
			continue;
		end = range->end;
		memmove(bytes + kept++ * item_size, range, item_size);
	}
	*count = kept;
	return dropped;
}

static struct hc_error *add_allocator(struct hc_heap *heap, const struct hc_allocator_ops *ops,
				      const struct hc_process *process, struct hc_caveats *caveats)
{
	struct hc_heap *own = HC_NEW(struct hc_heap);

	own->mem = heap->mem;
	void *state = ops->find(&(struct hc_heap_builder){process, caveats, heap, own});
	if (!state) {
		hc_heap_destroy(own);
		return NULL;
	}
	HC_PUSH(&heap->allocators, {.ops = ops, .state = state, .own = own});
	size_t dropped =
		drop_overlaps(own->regions.items, &own->regions.count, sizeof(struct hc_region));
	struct hc_error *error = hc_heap_number(own);
	if (error)
		return error;
	hc_heap_clear_states(own);
	hc_bitmap_set_range(own->used, 0, own->count);
	ops->classify(state);
	drop_overlaps(own->claims.items, &own->claims.count, sizeof(struct hc_claim));
	error = hc_heap_join(heap, &dropped);
	if (dropped)
		hc_caveats_gap(
			caveats,
			"%zu part%s of the heap of %s would overlap other allocations, and so "
			"cannot be right; take the core again",
			dropped, hc_plural(dropped), ops->name);
	return error;
}

static void mark_precise(struct hc_heap *heap)
{
	HC_EACH(allocator, &heap->allocators) {
		if (!allocator->ops->mark_precise)
			continue;
		allocator->precise = hc_bitmap_create(heap->count);
		allocator->ops->mark_precise(allocator->state, heap, allocator->precise);
		if (!heap->precise)
			heap->precise = hc_bitmap_create(heap->count);
		hc_bitmap_unite(heap->precise, allocator->precise, heap->count);
	}
}

struct hc_error *hc_heap_create(const struct hc_process *process,
				const struct hc_allocator_ops *const *allocators, size_t count,
				struct hc_caveats *caveats, struct hc_heap **out)
{
	HC_AUTO(hc_heap) *heap = HC_NEW(struct hc_heap);

	assert(count <= UINT8_MAX);
	heap->mem = &process->core->mem;
	struct hc_error *error = hc_heap_number(heap);
	hc_heap_clear_states(heap);
	for (size_t i = 0; i < count && !error; i++)
		error = add_allocator(heap, allocators[i], process, caveats);
	if (error)
		return error;
	mark_precise(heap);
	hc_heap_check_server(heap, process, caveats);
	hc_heap_find_layers(heap, process->core);
	if (hc_cancelled())
		return hc_error_cancelled();
	*out = HC_TAKE(heap);
	return NULL;
}
