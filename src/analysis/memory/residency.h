// Which pages were in physical memory, as far as a core shows.
#pragma once

#include <heapcore/analysis/memory.h>

struct hc_pages {
	const struct hc_core *core;
	enum hc_residency method;
	hc_ranges file_holes;
};

// Release `file_holes.items` with free().
struct hc_pages hc_pages_read(const struct hc_core *core);
// Of the whole pages in the range.
uint64_t hc_pages_resident(const struct hc_pages *pages, struct hc_range range);
