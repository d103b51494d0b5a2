// Finding each thread's cache:  counts, one for each bin; then the heads of the bins.
#pragma once

#include "glibc/malloc.h"

struct hc_tcache_layout {
	unsigned bins, count_size;
	bool counts_room; // a count is the room left, not the chunks held
};

struct hc_tcache {
	uint64_t address;
	const struct hc_tcache_layout *layout;
	const struct hc_thread *thread; // NULL where unknown or gone
	unsigned limit;			// of each bin, where counts are of room
	size_t first_list, list_count;
	hc_faults faults;
};
typedef HC_VEC(struct hc_tcache) hc_tcaches;

void hc_tcaches_find(const struct hc_glibc *glibc, hc_tcaches *out);

static inline uint64_t hc_tcache_head_at(const struct hc_glibc *glibc,
					 const struct hc_tcache *cache, unsigned bin)
{
	return cache->address + cache->layout->bins * cache->layout->count_size + bin * glibc->word;
}

// How many chunks the bin says it holds.
long hc_tcache_count(const struct hc_glibc *glibc, const struct hc_tcache *cache, unsigned bin);
// 0 for the bins of mixed sizes.
uint64_t hc_tcache_chunk_size(const struct hc_glibc *glibc, unsigned bin);
