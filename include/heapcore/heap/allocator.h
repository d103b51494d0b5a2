// What an allocator, or a runtime with a heap of its own, must provide.
//
// Each fills an index of its own, with its own ids and arena numbers, and sees no other's blocks in
// it. That index then joins the heap. A region that lies within a used block of an earlier
// allocator subdivides that block: the block leaves the heap, so ids stay flat and disjoint.
#pragma once

#include <heapcore/heap/account.h>
#include <heapcore/process/process.h>

struct hc_heap_builder {
	const struct hc_process *process;
	struct hc_caveats *caveats;
	const struct hc_heap *earlier; // of the allocators before; its ids will change
	struct hc_heap *own;	       // lasts as long as the state
};

// The registers of the frames that the thread had inside the allocator when it aborted.
struct hc_failed_call {
	hc_u64s own;  // values that those frames set
	hc_u64s kept; // values that they only kept for their caller
};

// A used block whose call stack the allocator's own profiler took.
struct hc_sample {
	uint64_t address, requested;
	struct hc_range frames;		// return addresses in the core, innermost first
	const struct hc_module *module; // that holds the allocator
};
struct hc_samples {
	HC_VEC(struct hc_sample) list;
	const struct hc_allocator *sampler;
};

struct hc_allocator_ops {
	const char *name;
	// Adds regions, claims and arenas to its own index, and an HC_CLAIM_STATE for its
	// variables. Returns the state that the others are given, or NULL if the allocator is
	// absent.
	void *(*find)(const struct hc_heap_builder *builder);
	// Runs once its own index has ids, all of them used: tells which are free, and which are
	// none. It may add pins, roots and damage.
	void (*classify)(void *state);
	void (*destroy)(void *state);

	// From here on, allocations and ids are those of the whole heap, and threads may call at
	// once. See the functions of the same names in heap.h.
	struct hc_range (*requests_for)(const void *state, const struct hc_allocation *allocation);
	// The rest are optional.
	const char *(*where_free)(const void *state, const struct hc_allocation *allocation);
	struct hc_remains (*remains)(const void *state, const struct hc_allocation *allocation,
				     uint64_t address);
	// `arenas` are its own, by its own numbers.
	void (*account)(const void *state, struct hc_account *account,
			struct hc_arena_memory *arenas);
	void (*list_samples)(const void *state, struct hc_samples *out);
	const char *unchecked; // a sentence on the bugs that leave no trace in its heap
	bool leaves_links;     // it hands out blocks with a free list's link in their first word
	struct hc_abort_message (*abort_message)(const void *state);
	// Makes a finding of an abort message that has a meaning.
	struct hc_damage (*explain_abort)(const void *state, const struct hc_failed_call *call);
	// For a runtime: sets the ids that `references` answers for. They may be any allocator's,
	// since a large object is often a plain block of malloc's. It runs once, when the ids are
	// final, and `heap` lasts as long as the state. It may add to `heap->runtime_roots`, and
	// move the dead objects that the runtime keeps for reuse from `used` to `free`.
	void (*mark_precise)(void *state, struct hc_heap *heap, uint64_t *ids);
	void (*references)(const void *state, const struct hc_allocation *allocation,
			   hc_precise_references *out);
	const struct hc_runtime_ops *runtime; // see runtime/runtime.h
};

// Those of the first allocator that has any. The caller frees the list.
void hc_heap_list_samples(const struct hc_heap *heap, struct hc_samples *out);

// Appends, in order, the first words of used blocks that point at another block of the same slab,
// where the allocator leaves such links behind. They may be the program's, so they are weak edges.
void hc_heap_list_leftover_links(const struct hc_heap *heap, hc_u64s *slots);

// Only where hc_heap_abort_message() has a meaning. The caller owns the finding's message.
struct hc_damage hc_heap_explain_abort(const struct hc_heap *heap,
				       const struct hc_failed_call *call);

// Cleared cells that last as long as the index. One large request is quicker to read than many.
struct hc_cell *hc_heap_cells(struct hc_heap *heap, size_t count);

static inline size_t hc_cells_for(uint64_t bytes, unsigned shift)
{
	return (bytes >> shift >> 5) + 2;
}

// The region's first address must be marked too.
static inline void hc_region_mark_start(struct hc_region *region, uint64_t address)
{
	uint64_t granule = (address - region->range.start) >> region->shift;

	region->cells[granule / 32].starts |= 1U << granule % 32;
}
