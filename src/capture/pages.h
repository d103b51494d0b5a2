// Which pages of a live process hold anything, from /proc/PID/pagemap.
#pragma once

#include <heapcore/util/range.h>

struct hc_pages {
	hc_ranges touched;  // in memory or in swap
	hc_ranges resident; // in memory
};

// Each appends what it finds in `range`, and is false with errno set on failure.
bool hc_pages_find(int pagemap, struct hc_range range, struct hc_pages *out);
// The slow way, for kernels before 6.7. Pages that were only ever read count as touched too.
bool hc_pages_find_by_reading(int pagemap, struct hc_range range, struct hc_pages *out);
