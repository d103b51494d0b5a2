// Chunks with a mapping of their own.
#pragma once

#include "glibc/malloc.h"

struct hc_mapped {
	struct hc_range mapping;
	struct hc_range contents;
};
typedef HC_VEC(struct hc_mapped) hc_mapped_chunks;

// 2.43 counts two words too many at each realloc that moves a mapping's end.
static inline bool hc_mapped_match_totals(struct hc_mapped_totals totals, uint64_t count,
					  uint64_t bytes)
{
	return count == totals.count &&
	       (bytes == totals.bytes || (totals.bytes % HC_PAGE && bytes < totals.bytes));
}

// Narrows sorted candidates, which may overlap, to the one choice that fits malloc's totals.
// False, with the candidates unchanged, where there is none or more than one.
bool hc_mapped_drop_lookalikes(const struct hc_glibc *glibc, hc_mapped_chunks *candidates);
