// When the memory that is still in use was allocated, for the functions that allocated the most.
#pragma once

#include <heapcore/analysis/sites.h>

enum {
	HC_TIMELINE_STEPS = 60,
	HC_TIMELINE_NAMES = 5
};

struct hc_timeline {
	uint64_t duration; // microseconds, in equal steps
	size_t count;
	struct hc_timeline_series {
		const char *name; // a site's; NULL for all the others
		uint64_t bytes[HC_TIMELINE_STEPS];
	} series[HC_TIMELINE_NAMES + 1]; // largest first
};

// The names are borrowed from `sites`.
void hc_timeline_of(const struct hc_sites *sites, const struct hc_heap *heap,
		    struct hc_timeline *out);
