// How much of an allocation was in physical memory.
#pragma once

#include <heapcore/analysis/analysis.h>

// Its size, less the whole pages within it that were not resident, as far as the core shows.
uint64_t hc_resident_bytes(struct hc_analysis *analysis, const struct hc_allocation *allocation);

// Whether so much less is resident that an answer should say so.
static inline bool hc_residency_differs(uint64_t bytes, uint64_t resident)
{
	enum {
		WORTH_TELLING = 256 << 10
	};

	return bytes - resident >= WORTH_TELLING && bytes - resident >= bytes / 4;
}
