// Each block's rough size in one byte, for passes that visit the blocks in no order.
#pragma once

#include <heapcore/heap/heap.h>

enum {
	HC_FINE_SIZES = 1024,
	HC_FIRST_COARSE_CLASS = HC_FINE_SIZES / 16 + 1
};

// 16 bytes apart up to 1 KiB, and then four to each doubling.
static inline uint8_t hc_size_class(uint64_t size)
{
	unsigned bits = 63 - __builtin_clzll(size | 1);

	return size <= HC_FINE_SIZES ? (size + 7) / 16
				     : HC_FIRST_COARSE_CLASS + 4 * (HC_MIN(bits, 55) - 10) +
					       (size >> (bits - 2)) % 4;
}

// A size of that class.
static inline uint64_t hc_class_size(uint8_t class)
{
	unsigned coarse = class - HC_FIRST_COARSE_CLASS;

	return class < HC_FIRST_COARSE_CLASS ? 16 * class : (4ULL + coarse % 4) << (8 + coarse / 4);
}

// By id; release with hc_free_table().
uint8_t *hc_size_classes_create(const struct hc_heap *heap);
