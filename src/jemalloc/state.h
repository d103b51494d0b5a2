// jemalloc 5. A radix tree among its variables leads from each page to the record of an extent,
// which is a slab of small blocks, one large block, or free pages.
//
//     extent record:  bits | address | size | ... | the slab's bitmap, where 1 is free
//     bits:           arena (12) | slab (1) | ... | state | size class | free blocks
#pragma once

#include <heapcore/slabs/slabs.h>

enum {
	HC_JE_MOST_CLASSES = 256,
	HC_JE_SLAB_BIT = 12,
	HC_JE_ADDRESS_AT = 8
};

// How a build divides an address among the levels of its tree.
struct hc_je_geometry {
	unsigned page_shift, levels, bits[3], entry_size;
};

struct hc_je_extent {
	uint64_t record, bits, address, size;
};
typedef HC_VEC(struct hc_je_extent) hc_je_extents;

// One copy of jemalloc; a process may have several.
struct hc_je_copy {
	const struct hc_module *module;
	struct hc_je_geometry geometry;
	struct hc_range root;

	unsigned state_at, state_bits, class_at, class_bits; // in an extent's bits
	unsigned bitmap_at;
	bool has_stack_markers; // from 5.3 on
	unsigned class_count, small_classes;
	uint64_t sizes[HC_JE_MOST_CLASSES];
	uint64_t pad; // what a large extent has beyond its block
};

struct hc_jemalloc {
	struct hc_slabs slabs;
	HC_VEC(struct hc_je_copy) copies;
};

// tree.c
// Fills `geometry` and `root`; false where the module has no tree.
bool hc_je_find_tree(const struct hc_slabs *slabs, struct hc_je_copy *copy);
// In address order. The tree's own nodes go to the records of `slabs`.
void hc_je_list_extents(struct hc_slabs *slabs, const struct hc_je_copy *copy, hc_je_extents *out);

// layout.c
// Fills the rest of the copy; false where no known layout fits the extents.
bool hc_je_choose_layout(const struct hc_mem *mem, struct hc_je_copy *copy,
			 const hc_je_extents *extents);
// All but the run's arena and copy.
struct hc_run hc_je_run_of(const struct hc_je_copy *copy, const struct hc_je_extent *extent);
// The free blocks of a slab as its bits count them.
unsigned hc_je_free_count(const struct hc_je_copy *copy, uint64_t bits);

// caches.c
void hc_je_read_caches(struct hc_jemalloc *jemalloc, const struct hc_je_copy *copy);

// profile.c
void hc_je_list_samples(const void *state, struct hc_samples *out);
