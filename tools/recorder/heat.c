// SPDX-License-Identifier: MIT
// A large application loads its modules through hundreds of thousands of stacks that never occur
// again. They would use up any limit before the first request, and a leak would get no line. So
// part of the memory is kept for stacks that go on allocating. Stacks share counters, and threads
// may lose each other's counts, which only moves the moment at which one gets in.
#include "recorder.h"

enum {
	COUNTERS = 1 << 16,
	UNIT = 64, // bytes; any block counts for one more
	HOT = (64 << 10) / UNIT,
};

static uint16_t *counters;

bool hcr_heat_start(void)
{
	if (!counters)
		HCR_PUBLISH(counters, hcr_memory_take(COUNTERS * sizeof(*counters)));
	return counters;
}

bool hcr_heat_add(uint64_t hash, uint64_t size)
{
	uint16_t *all = HCR_LOAD(counters);

	if (!all)
		return false;
	// A sample stands for all the bytes since the last.
	size = size > hcr_header.sample_interval ? size : hcr_header.sample_interval;
	uint64_t heat = HCR_LOAD(all[hash % COUNTERS]) + size / UNIT + 1;
	HCR_PUBLISH(all[hash % COUNTERS], heat < HOT ? heat : 0);
	return heat >= HOT;
}
