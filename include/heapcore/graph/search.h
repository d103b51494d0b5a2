// Searches of live memory for words that are no references: the roots, and the `live` allocations.
#pragma once

#include <heapcore/graph/roots.h>

struct hc_sought {
	struct hc_range range;	 // a word with a value in here is sought
	struct hc_range ignored; // but not among these addresses
	bool is_found;
	uint64_t slot; // the lowest such word; 0 where only a register has it
};
typedef HC_VEC(struct hc_sought) hc_sought_list;

// The ranges are sorted and disjoint. Reads all memory, unless there are none.
void hc_search_pointers(const struct hc_roots *roots, const uint64_t *live, hc_sought_list *sought);

// A pointer with high tag bits, or at an unaligned offset.
struct hc_disguised {
	uint64_t slot;
	hc_id target;
};
typedef HC_VEC(struct hc_disguised) hc_disguised_list;

// Appends, in no order, those that point at the front of one of the `targets`.
void hc_search_disguised(const struct hc_roots *roots, const uint64_t *live,
			 const uint64_t *targets, hc_disguised_list *out);
