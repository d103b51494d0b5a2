// Google's TCMalloc, as MongoDB 8 has it. It has no releases and its structs keep changing, so this
// is the layout of one build, and any other is declined when its counts do not add up.
//
//     leaf of the map:  32,768 classes (8) | as many spans
//     span:  links | offsets in the list's head (16) | that head (16) | blocks out (16) | flags
//     (16) |
//            first page | pages | a bitmap of free blocks, or four offsets of them (16)
#pragma once

#include <heapcore/slabs/slabs.h>

enum {
	HC_GOOGLE_PAGE_SHIFT = 13,
	HC_GOOGLE_SPAN_SIZE = 48,
	HC_GOOGLE_MOST_CLASSES = 256
};

struct hc_google {
	struct hc_slabs slabs;
	const struct hc_module *module;
	unsigned class_count; // the same sizes twice
	uint64_t sizes[HC_GOOGLE_MOST_CLASSES];
};

void hc_google_free_blocks(struct hc_google *google);
