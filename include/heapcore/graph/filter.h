// Rejects, many at a time, the words that cannot be pointers into the heap.
#pragma once

#include <heapcore/heap/heap.h>

struct hc_window {
	uint64_t mask; // applied to each word first
	uint64_t start, size;
};

enum {
	HC_FILTER_SLACK = 8, // a filter may write this many values past its result
	HC_LINE = 64,
};

static inline struct hc_window hc_heap_window(const struct hc_heap *heap)
{
	return (struct hc_window){heap->mem->address_mask, heap->bounds.start,
				  hc_range_size(heap->bounds)};
}

// Copies to `out` the masked words that lie in the window, and returns their number.
typedef size_t hc_word_filter(const uint8_t *bytes, size_t count, const struct hc_window *window,
			      uint64_t *out);

struct hc_filter {
	const char *name;
	hc_word_filter *words64, *words32;
	// Of `count` lines: the index of the first with a 64-bit word in the window; else `count`.
	size_t (*skip_lines)(const uint8_t *bytes, size_t count, const struct hc_window *window);
	// Of `count` lines, each of which may be read 8 bytes past its end: the index of the first
	// where a 64-bit word lies in the window at an odd offset, or only once masked; else
	// `count`.
	size_t (*find_disguised)(const uint8_t *bytes, size_t count,
				 const struct hc_window *window);
};

// Those that this processor can run, the quickest first; NULL past the last, the portable one.
const struct hc_filter *hc_filter_at(size_t index);

static inline hc_word_filter *hc_filter_for(unsigned word)
{
	return word == 8 ? hc_filter_at(0)->words64 : hc_filter_at(0)->words32;
}
