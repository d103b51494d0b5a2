// Rejects, many at a time, the words that cannot be pointers into the heap.
#pragma once

#include <heapcore/util/range.h>

struct hc_window {
	uint64_t mask; // applied to each word first
	uint64_t start, size;
};

enum {
	HC_FILTER_SLACK = 8, // a filter may write this many values past its result
	HC_LINE = 64,
};

struct hc_filter {
	const char *name;
	// Each copies to `out` the masked words that lie in the window, and returns their number.
	size_t (*words64)(const uint8_t *bytes, size_t count, const struct hc_window *window,
			  uint64_t *out);
	size_t (*words32)(const uint8_t *bytes, size_t count, const struct hc_window *window,
			  uint64_t *out);
	// Of `count` lines, each of which may be read 8 bytes past its end: the index of the first
	// where a 64-bit word lies in the window at an odd offset, or only once masked; else
	// `count`.
	size_t (*find_disguised)(const uint8_t *bytes, size_t count,
				 const struct hc_window *window);
};

// Those that this processor can run, the quickest first; NULL past the last, the portable one.
const struct hc_filter *hc_filter_at(size_t index);
