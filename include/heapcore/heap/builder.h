// How an allocator fills the index.
#pragma once

#include <heapcore/heap/heap.h>
#include <heapcore/process/process.h>

struct hc_allocator_ops {
	// Adds regions, claims and arenas. Returns what `classify` needs, or NULL if it is absent.
	void *(*find)(const struct hc_process *process, struct hc_heap *heap,
		      struct hc_caveats *caveats);
	// Runs once there are ids, all of them used: tells which are free, and which are none.
	void (*classify)(void *state);
	// See hc_heap_requests_for(). Threads may call it at once.
	struct hc_range (*requests_for)(const void *state, const struct hc_allocation *allocation);
	// Runs when the heap is destroyed.
	void (*destroy)(void *state);
};

// Runs the allocators. The only error, short of cancellation, is too many allocations.
struct hc_error *hc_heap_create(const struct hc_process *process,
				const struct hc_allocator_ops *const *allocators, size_t count,
				struct hc_caveats *caveats, struct hc_heap **out);

// Cleared cells that last as long as the heap. One large request is quicker to read than many.
struct hc_cell *hc_heap_cells(struct hc_heap *heap, size_t count);

static inline size_t hc_cells_for(uint64_t bytes, unsigned shift)
{
	return (bytes >> shift >> 5) + 2;
}

// The region's first address must be marked too. Its `first_id`, `count`, `bytes` and `samples`
// are filled in later.
static inline void hc_region_mark_start(struct hc_region *region, uint64_t address)
{
	uint64_t granule = (address - region->range.start) >> region->shift;

	region->cells[granule / 32].starts |= 1U << granule % 32;
}
