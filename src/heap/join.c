// Joins one allocator's own index to the heap of those before it.
#include "heap/steps.h"

#include <assert.h>

// False where the range overlaps allocations without lying inside one that is used. That one is
// added to `backing`; ranges come in address order.
static bool find_place(const struct hc_heap *heap, struct hc_range range, hc_u32s *backing)
{
	size_t next = HC_RANGE_INDEX(&heap->regions, range.start);

	if (next == heap->regions.count || heap->regions.items[next].range.start >= range.end)
		return true;
	hc_id id = hc_heap_find(heap, range.start);
	if (!hc_heap_is_used(heap, id) || hc_heap_find(heap, range.end - 1) != id)
		return false;
	if (!backing->count || HC_LAST(backing) != id)
		HC_PUSH(backing, id);
	return true;
}

// Adds the ids in [from, to) of a region as a region of their own.
static void add_piece(struct hc_heap *heap, struct hc_region piece, size_t from, size_t to,
		      hc_regions *out)
{
	if (from == to)
		return;
	if (to - from < piece.count) {
		struct hc_allocation each = hc_heap_get(heap, from),
				     last = hc_heap_get(heap, to - 1);
		piece.range = (struct hc_range){each.address, last.address + last.size};
		piece.count = 0;
		if (piece.cells)
			piece.cells = hc_heap_cells(
				heap, hc_cells_for(hc_range_size(piece.range), piece.shift));
		for (size_t id = from; piece.cells && id < to; id++) {
			hc_heap_seek(heap, &each, id);
			hc_region_mark_start(&piece, each.address);
		}
	}
	HC_PUSH(out, piece);
}

static void join_regions(struct hc_heap *heap, const struct hc_allocator *allocator,
			 size_t *dropped)
{
	HC_FREE_VEC hc_u32s backing = {0};
	hc_regions joined = {0};
	size_t next = 0;

	HC_EACH(region, &allocator->own->regions) {
		if (!find_place(heap, region->range, &backing)) {
			++*dropped;
			continue;
		}
		HC_PUSH(&joined, *region);
		HC_LAST(&joined).allocator = allocator - heap->allocators.items;
		if (region->arena != HC_NO_ARENA) {
			assert(region->arena < allocator->own->arenas.count);
			HC_LAST(&joined).arena += allocator->first_arena;
		}
	}
	HC_EACH(region, &heap->regions) {
		size_t from = region->first_id, end = from + region->count;
		for (; next < backing.count && backing.items[next] < end; next++) {
			add_piece(heap, *region, from, backing.items[next], &joined);
			from = backing.items[next] + 1;
		}
		add_piece(heap, *region, from, end, &joined);
	}
	if (heap->regions.count)
		HC_SORT(&joined, hc_compare_u64);
	free(heap->regions.items);
	heap->regions = joined;
}

// The bits of `to` must be clear.
static void copy_bits(uint64_t *to, size_t to_bit, const uint64_t *from, size_t from_bit,
		      size_t count)
{
	for (size_t part; count; count -= part, to_bit += part, from_bit += part) {
		part = HC_MIN(count, 64 - HC_MAX(to_bit % 64, from_bit % 64));
		uint64_t bits = from[from_bit / 64] >> from_bit % 64 & UINT64_MAX >> (64 - part);
		to[to_bit / 64] |= bits << to_bit % 64;
	}
}

// Each allocator's own index remains the source of what it said of its blocks.
static void copy_states(struct hc_heap *heap)
{
	const struct hc_heap *first = heap->allocators.items[0].own;

	if (heap->allocators.count == 1) { // the ids are its own, so there is nothing to copy
		heap->used = first->used;
		heap->free = first->free;
		heap->thread_cached = first->thread_cached;
		return;
	}
	hc_heap_clear_states(heap);
	HC_EACH(region, &heap->regions) {
		const struct hc_heap *own = heap->allocators.items[region->allocator].own;
		size_t to = region->first_id, from = hc_heap_find_start(own, region->range.start);
		if (!region->count)
			continue;
		assert(from + region->count <= own->count);
		copy_bits(heap->used, to, own->used, from, region->count);
		copy_bits(heap->free, to, own->free, from, region->count);
		copy_bits(heap->thread_cached, to, own->thread_cached, from, region->count);
	}
}

static void copy_pins(struct hc_heap *heap)
{
	heap->pins.count = 0;
	HC_EACH(allocator, &heap->allocators) {
		HC_EACH(pin, &allocator->own->pins) {
			hc_id id = hc_heap_find_start(heap,
						      hc_heap_get(allocator->own, pin->id).address);
			if (id != HC_NO_ID)
				HC_PUSH(&heap->pins, {id, pin->name});
		}
	}
	HC_SORT(&heap->pins, hc_compare_u32);
}

// A later claim cuts into the earlier ones.
static void join_claims(struct hc_heap *heap, const struct hc_allocator *allocator)
{
	__typeof__(heap->claims) joined = {0};
	HC_FREE_VEC hc_ranges later = {0};
	HC_FREE_VEC hc_ranges rest = {0};

	HC_EACH(claim, &allocator->own->claims) {
		HC_PUSH(&later, claim->range);
		HC_PUSH(&joined, *claim);
		if (claim->arena != HC_NO_ARENA)
			HC_LAST(&joined).arena += allocator->first_arena;
	}
	HC_EACH(claim, &heap->claims) {
		rest.count = 0;
		hc_ranges_subtract(claim->range, &later, &rest);
		HC_EACH(range, &rest)
			HC_PUSH(&joined, {*range, claim->kind, claim->arena});
	}
	HC_SORT(&joined, hc_compare_u64);
	free(heap->claims.items);
	heap->claims = joined;
}

struct hc_error *hc_heap_join(struct hc_heap *heap, size_t *dropped)
{
	struct hc_allocator *allocator = &HC_LAST(&heap->allocators);
	struct hc_heap *own = allocator->own;

	allocator->first_arena = heap->arenas.count;
	HC_EACH(arena, &own->arenas) {
		HC_PUSH(&heap->arenas, *arena);
		arena->tids = (hc_u32s){0};
	}
	HC_EACH(damage, &own->damage)
		HC_PUSH(&heap->damage, *damage);
	own->damage.count = 0;
	HC_SORT(&heap->damage, hc_compare_u64);
	HC_EACH(range, &own->lost)
		HC_PUSH(&heap->lost, *range);
	hc_ranges_normalize(&heap->lost);
	HC_EACH(root, &own->runtime_roots)
		HC_PUSH(&heap->runtime_roots, *root);
	heap->in_flux |= own->in_flux;
	join_claims(heap, allocator);
	join_regions(heap, allocator, dropped);
	struct hc_error *error = hc_heap_number(heap);
	if (error)
		return error;
	copy_states(heap);
	copy_pins(heap);
	return NULL;
}
