// What allocators say of their free memory: where it is, and how to get it back.
#pragma once

#include <heapcore/heap/heap.h>

struct hc_arena_memory {
	struct hc_total used, free;
	uint64_t resident;
	// From the allocator.
	uint64_t trimmable; // resident, and what the allocator would give back if asked
	uint64_t pinned_by; // the allocation that keeps it from shrinking by itself, or 0
};

struct hc_free_part {
	const char *key;    // in JSON
	const char *phrase; // follows the size in text
	uint64_t bytes;
};
typedef HC_VEC(struct hc_free_part) hc_free_parts;
typedef HC_VEC(char *) hc_advice;

// The slabs that an allocator has cut into blocks of one size.
struct hc_size_class {
	const char *allocator;
	uint64_t size, slabs, used, free;
	uint64_t pinned, pinning; // resident bytes of slabs that are mostly free; their used blocks
};
typedef HC_VEC(struct hc_size_class) hc_size_classes;

struct hc_allocator_memory {
	const char *name;
	uint64_t used, free, overhead, resident;
	uint64_t free_resident;
	uint64_t in_holes, holes; // of that, the bytes on pages that are in use; in how many places
	uint64_t neighbour_size;  // of the used blocks beside most of the free memory; or 0
	size_t first_advice, advice_count; // its share of the account's
};

struct hc_account {
	// The bytes of the whole pages in a range that were in physical memory.
	uint64_t (*resident)(const void *context, struct hc_range range);
	const void *context;
	uint64_t resident_heap;

	struct hc_arena_memory *arenas;		// one for each of the heap's
	struct hc_allocator_memory *allocators; // likewise, or NULL
	hc_free_parts free_parts;
	hc_size_classes classes;
	hc_advice advice;
	bool has_named_pins; // the allocator in hand has said which blocks keep its pages in use
};

// Adds to the part with this key, which several allocators may share. The texts are literals.
void hc_account_add_free(struct hc_account *account, const char *key, const char *phrase,
			 uint64_t bytes);

// The index of the allocator that made one of the heap's claims.
size_t hc_heap_claimant(const struct hc_heap *heap, const struct hc_claim *claim);
// Has each allocator add what it knows.
void hc_heap_account(const struct hc_heap *heap, struct hc_account *account);
