// Picks the largest of many things, by their indexes.
#pragma once

#include <heapcore/util/vec.h>

typedef HC_VEC(struct hc_ranked {
	uint64_t bytes;
	size_t index;
}) hc_ranking;

// Largest first, and equal ones by index.
void hc_ranking_keep_largest(hc_ranking *order, size_t most);
