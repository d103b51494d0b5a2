// The tcmalloc of gperftools, 2.7 to 2.18. A map of two levels leads from each page to a span,
// which is free, one large block, or cut into blocks of one class. A free block is on one list: its
// span's, a chain in a transfer slot of its class's central list, or one of a thread's cache.
//
//     span:  first page | pages | next | previous | free list | blocks out (16) | class (8) | flags
#pragma once

#include <heapcore/slabs/slabs.h>

enum {
	HC_TC_SPAN_SIZE = 48,
	HC_TC_SPAN_LIST = 32,
	HC_TC_SPAN_OUT = 40,
	HC_TC_SPAN_CLASS = 42,
	HC_TC_SPAN_FLAGS = 43,
	HC_TC_SAMPLED = 4,
	HC_TC_CENTRAL_SIZE = 1216,
	HC_TC_MOST_CLASSES = 128
};

// One copy of tcmalloc; a process may have several.
struct hc_tc_copy {
	const struct hc_module *module;
	uint64_t central_lists; // that of class 0, which is not in use
	unsigned class_count;
	uint64_t sizes[HC_TC_MOST_CLASSES];
	unsigned page_shift, leaf_bits;
	struct hc_range root;
	hc_u64s caches;
};

// variables.c
// Fills all of the copy; false where the module has none.
bool hc_tc_find_variables(const struct hc_slabs *slabs, struct hc_tc_copy *copy);

// spans.c
void hc_tc_add_spans(struct hc_slabs *slabs, const struct hc_tc_copy *copy, size_t number);
// Once the runs of all copies are there.
void hc_tc_add_records(struct hc_slabs *slabs, const struct hc_tc_copy *copy, size_t number);

// lists.c
void hc_tc_free_blocks(struct hc_slabs *slabs, const struct hc_tc_copy *copy, size_t number);
