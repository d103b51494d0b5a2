// Where references come from, outside the allocations.
#pragma once

#include <heapcore/heap/heap.h>
#include <heapcore/process/process.h>

enum hc_root_kind {
	HC_ROOT_MODULE,	   // a module's data
	HC_ROOT_TLS,	   // thread-local storage and the control block
	HC_ROOT_OTHER,	   // memory that the program mapped for itself
	HC_ROOT_LOST,	   // heap behind a broken header
	HC_ROOT_ALLOCATOR, // a pin, or a pointer that the kernel holds
	HC_ROOT_STACK,
	HC_ROOT_REGISTER,
};
// Sets of kinds, as bits.
enum {
	HC_ROOTS_STATIC = (1 << HC_ROOT_STACK) - 1,
	HC_ROOTS_STACK = 1 << HC_ROOT_STACK,
	HC_ROOTS_REGISTER = 1 << HC_ROOT_REGISTER,
	HC_ROOTS_ALL = HC_ROOTS_STATIC | HC_ROOTS_STACK | HC_ROOTS_REGISTER,
};

struct hc_root_range {
	struct hc_range range;
	enum hc_root_kind kind;
	const struct hc_thread *thread; // for a stack or TLS, where there is one
};

// A root that is not in memory, and that points into an allocation.
struct hc_root_value {
	uint64_t value;
	enum hc_root_kind kind;
	const struct hc_thread *thread; // NULL for a pin
	int register_index;		// in the architecture's table, or -1
	char name[48];
	bool is_unreachable; // from the real roots: it only keeps garbage from counting as leaked
	const struct hc_runtime_root *runtime; // where one holds it; that has the name then
};

struct hc_roots {
	const struct hc_process *process;
	const struct hc_heap *heap;
	HC_VEC(struct hc_root_range) ranges; // sorted and disjoint
	HC_VEC(struct hc_root_value) values;
	const struct hc_thread *exiting; // as in the limits
	hc_ranges dead; // normalized: stale stack, also where it lies within an allocation
};

// What a caller knows beyond the core's memory.
struct hc_root_limits {
	hc_ranges excluded; // in any order: holds no roots
	// A thread that is ending the process, or NULL. It counts as of the caller of exit, whose
	// registers these are: only those that a call preserves, and only the stack from there up.
	const struct hc_thread *exiting;
	uint64_t exiting_registers[HC_MAX_REGISTERS];
};

struct hc_roots *hc_roots_create(const struct hc_process *process, const struct hc_heap *heap,
				 const struct hc_root_limits *limits);
void hc_roots_destroy(struct hc_roots *roots);

// Only memory this large can hold a stack, which spares most allocations a search for dead words.
enum {
	HC_SMALLEST_STACK = 2048
};

// One word that points into a used allocation.
struct hc_reference {
	uint64_t slot; // where the word lies
	uint64_t value;
	hc_id target;
};

// Steps to the next one among `words`, passing over dead stack.
static inline bool hc_next_reference(const struct hc_roots *roots, struct hc_words *words,
				     struct hc_reference *out)
{
	if (hc_range_size(words->span.range) >= HC_SMALLEST_STACK && !words->rest.end)
		*words = (struct hc_words){.mem = words->mem, .rest = words->span.range};
	while (hc_words_next(words)) {
		hc_id target = hc_heap_find(roots->heap, words->value);
		if (!hc_heap_is_used(roots->heap, target) ||
		    (words->rest.end && HC_RANGE_FIND(&roots->dead, words->address)))
			continue;
		*out = (struct hc_reference){words->address,
					     words->value & words->mem->address_mask, target};
		return true;
	}
	return false;
}
