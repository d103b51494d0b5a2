// What jemalloc, tcmalloc and mimalloc have in common. Their blocks have no headers: runs of pages
// are cut into blocks of one size, and records that lie elsewhere tell which of them are free.
//
// A reader lists the runs and publishes them. Once the index has ids it marks the free blocks,
// notes what does not add up, and has that judged.
#pragma once

#include <heapcore/heap/allocator.h>

enum hc_run_state {
	HC_RUN_ACTIVE,	 // cut into blocks
	HC_RUN_DIRTY,	 // free, and its pages are kept
	HC_RUN_MUZZY,	 // free, and the kernel may take its pages when it runs short
	HC_RUN_RETURNED, // only the addresses are kept
	HC_RUN_OWN,	 // holds the allocator's own data
	HC_RUN_STATES
};

struct hc_run {
	struct hc_range pages;
	uint64_t record;      // the allocator's descriptor of it
	uint64_t first, size; // the first block's address, and each block's size
	uint32_t count;	      // of blocks
	uint16_t arena;
	uint8_t state;
	uint8_t copy; // which of the process's copies of the allocator it belongs to
};

struct hc_slabs {
	const char *name;
	const struct hc_process *process;
	const struct hc_core *core;
	const struct hc_mem *mem;
	struct hc_heap *heap;
	struct hc_caveats *caveats;

	HC_VEC(struct hc_run) runs; // sorted and disjoint once published
	hc_ranges records;	    // memory with the allocator's maps and descriptors
	HC_VEC(const struct hc_module *) modules; // that hold a copy
	struct hc_map arena_numbers;
	HC_VEC(struct hc_damage) faults;
	size_t mismatches; // between the walk and the allocator's own counts
};

struct hc_slabs hc_slabs_begin(const struct hc_heap_builder *builder, const char *name);
void hc_slabs_deinit(struct hc_slabs *slabs);

// Whether a module is worth searching for an allocator that needs this much thread-local storage
// and writable data. Most are ruled out so, and cost nothing.
bool hc_module_may_hold(const struct hc_module *module, uint64_t tls_size, uint64_t data_size);
// True for present memory outside all files, which is where allocators keep their records.
bool hc_slabs_is_anonymous(const struct hc_slabs *slabs, uint64_t address);
// Appends the present anonymous memory that no run, record or stack has, in order.
void hc_slabs_unowned(const struct hc_slabs *slabs, hc_ranges *out);

// Notes that the module holds a copy of the allocator, with these variables, which are no roots.
void hc_slabs_add_variables(struct hc_slabs *slabs, const struct hc_module *module,
			    struct hc_range variables);
// The number for one of the allocator's arenas, by any key that tells it from the others.
uint16_t hc_slabs_arena(struct hc_slabs *slabs, uint64_t key);
// Turns runs and records into the regions, claims and arenas of the index. Neighbours with one size
// of block become one region if `joins_runs`.
void hc_slabs_publish(struct hc_slabs *slabs, bool joins_runs);

// The rest needs ids.

// Marks the runs that are free as a whole.
void hc_slabs_free_idle_runs(struct hc_slabs *slabs);

static inline void hc_slabs_set_free(struct hc_heap *heap, hc_id id)
{
	hc_bit_clear(heap->used, id);
	hc_bit_set(heap->free, id);
}

// One entry of a list or a cache of free blocks.
struct hc_free_entry {
	uint64_t block;
	uint64_t size;	  // that the list is for; 0 for any
	uint64_t slot;	  // where the entry is kept: in the allocator's records, or in a free block
	const char *list; // "a thread's cache"
	bool is_in_cache; // of a thread
	uint32_t tid;	  // of that thread, or 0
};
void hc_slabs_note_bad_entry(struct hc_slabs *slabs, const struct hc_free_entry *entry);
// Marks the block free. Notes a fault and returns false unless it was a used block of that size.
bool hc_slabs_take_entry(struct hc_slabs *slabs, const struct hc_free_entry *entry);
// The same for each block of a list that plain first words link. Returns how many it took.
uint64_t hc_slabs_take_list(struct hc_slabs *slabs, struct hc_free_entry head);

// Whether the thread may have been stopped in the middle of the allocator's work.
bool hc_slabs_thread_is_busy(const struct hc_slabs *slabs, const struct hc_thread *thread);
// Pins what busy threads have in hand. Faults and mismatches become findings or a gap; or, where a
// thread is busy, a state of flux.
void hc_slabs_judge(struct hc_slabs *slabs);

// For a free block outside threads' caches: the state of its run.
enum hc_run_state hc_slabs_state_at(const struct hc_slabs *slabs, uint64_t address);

struct hc_slab_totals {
	uint64_t in_slabs, cached;				// free bytes in active runs
	uint64_t bytes[HC_RUN_STATES], resident[HC_RUN_STATES]; // the second not for active runs
	uint64_t trimmable;
	bool is_worth_trimming;
};
// Adds the size classes to the account, advice on them, and what each arena could give back.
struct hc_slab_totals hc_slabs_account(const struct hc_slabs *slabs, struct hc_account *account,
				       struct hc_arena_memory *arenas);
