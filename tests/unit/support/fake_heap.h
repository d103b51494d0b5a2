// A heap of random allocations and pointers in plain memory, with its truth at hand.
#pragma once

#include <heapcore/graph/roots.h>

enum {
	FAKE_ROOT_WORDS = 64
};

struct fake_heap {
	struct hc_core core;
	struct hc_process process;
	struct hc_heap *heap;
	struct hc_roots *roots;
	uint64_t *memory;    // the roots' words, then the allocations
	hc_ranges blocks;    // by id
	hc_u32s *references; // by id: the targets of its words
	hc_u32s anchors;     // the targets of the roots' words
};

// `count` allocations in several regions, every `free_every`th of them free, and no pointers yet.
struct fake_heap *fake_heap_create(size_t count, size_t free_every, uint64_t *seed);
void fake_heap_destroy(struct fake_heap *fake);
// Each writes a pointer to some byte of `to`, if there is a word left for it.
void fake_heap_link(struct fake_heap *fake, hc_id from, hc_id to);
void fake_heap_anchor(struct fake_heap *fake, hc_id to);
// A bitmap of what the starts reach through used allocations other than `avoided`.
uint64_t *fake_heap_reach(const struct fake_heap *fake, const hc_u32s *starts, hc_id avoided);
