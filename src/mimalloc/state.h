// mimalloc 2 and 3. A page holds `reserved` blocks of one size, of which `capacity` have been
// prepared. Three lists link its free blocks, and there are no threads' caches. Release 2 keeps
// the pages' descriptors at the start of 32 MiB segments; release 3 has a map from slices to them.
#pragma once

#include <heapcore/slabs/slabs.h>

enum {
	HC_MI_SLICE = 64 << 10
};

// How a descriptor tells where its first block is.
enum hc_mi_start {
	HC_MI_POINTER,
	HC_MI_WORDS_AFTER, // from the descriptor
	HC_MI_BYTES_AFTER,
	// Up to 2.1.2 it follows from the size of the blocks, by a rule that changed.
	HC_MI_AT_SLICE,
	HC_MI_SKIP_128,
	HC_MI_SKIP_384,
	HC_MI_SKIP_BLOCKS,
};

// Offsets in a page's descriptor.
struct hc_mi_layout {
	uint8_t release;
	uint8_t free, local_free, thread_free, used, capacity, size;
	uint8_t keys; // 0 where links are plain
	enum hc_mi_start start;
};

// A descriptor, before its layout is known.
struct hc_mi_place {
	struct hc_range slices; // all that it has in release 2; in 3, one that the map gives it
	uint64_t record;
	uint64_t owner; // in release 2, the thread pointer of its segment's owner
};
typedef HC_VEC(struct hc_mi_place) hc_mi_places;

// One copy of mimalloc; a process may have several.
struct hc_mi_copy {
	const struct hc_module *module;
	unsigned release;
	uint64_t variable; // the one that gave it away
	const struct hc_mi_layout *layout;
	hc_mi_places places;
	hc_ranges pools;   // memory that it took from the system
	hc_ranges headers; // within those
	hc_ranges maps;
	size_t mismatches;
	bool is_empty;
};
typedef HC_VEC(struct hc_mi_copy) hc_mi_copies;

// segments.c and page_map.c append the copies that they find, without a layout.
void hc_mi_find_segments(const struct hc_slabs *slabs, hc_mi_copies *out);
void hc_mi_find_page_maps(const struct hc_slabs *slabs, hc_mi_copies *out);
// The slices of a page of release 3. Adds its arena to the copy's pools.
struct hc_range hc_mi_slices_of(const struct hc_mem *mem, struct hc_mi_copy *copy,
				const struct hc_run *run);
// Whether this slice of an arena of release 3 holds threads' heaps and other such records.
bool hc_mi_is_record_slice(const struct hc_mem *mem, uint64_t slice);

// pages.c
// NULL where none fits.
const struct hc_mi_layout *hc_mi_choose_layout(const struct hc_mem *mem,
					       const struct hc_mi_copy *copy);
// Fills the run's record and blocks. False where the descriptor makes no sense for that place.
bool hc_mi_read_page(const struct hc_mem *mem, const struct hc_mi_layout *layout,
		     const struct hc_mi_place *place, struct hc_run *run);
void hc_mi_free_blocks(struct hc_slabs *slabs, const struct hc_mi_layout *layout,
		       const struct hc_run *run);
// In release 2, another thread that frees into a full page puts the block on a list of the heap.
void hc_mi_free_delayed_blocks(struct hc_slabs *slabs, const struct hc_mi_copy *copy);
