// SPDX-License-Identifier: MIT
// Lays a thread's small requests end to end, and records those in which a sampling point falls.
// The gaps between points are random, from a half to one and a half intervals. A small request is
// shorter than any gap, so its chance is exactly its length over the interval; and gaps this even
// give closer estimates than exponential ones would.
#include "system.h"

size_t hcr_sample_below;

static uint64_t random_below(uint64_t bound)
{
	hcr_thread.random = hcr_thread.random * 6364136223846793005ULL + 1442695040888963407ULL;
	return (hcr_thread.random >> 32) * bound >> 32;
}

static int64_t random_gap(uint64_t interval)
{
	return (int64_t)(interval / 2 + random_below(interval + 1));
}

// As if the points had always been running: otherwise short threads would be sampled too little.
HCR_RARE static int64_t first_gap(uint64_t interval)
{
	int64_t gap;

	hcr_thread.random = ((uintptr_t)&hcr_thread + hcr_system_time()) * HCR_GOLDEN;
	do
		gap = (int64_t)(1 + random_below(interval + interval / 2));
	while (gap > random_gap(interval));
	return gap;
}

bool hcr_sampler_takes(size_t size)
{
	uint64_t interval = hcr_header.sample_interval;

	if (size >= hcr_sample_below)
		return true;
	if (!hcr_thread.random) {
		hcr_thread.sampling_credit = (int64_t)size + HCR_SAMPLE_EXTRA - first_gap(interval);
		if (hcr_thread.sampling_credit < 0)
			return false;
	}
	hcr_thread.sampling_credit -= random_gap(interval);
	return true;
}
