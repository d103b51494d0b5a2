// Sets of allocations and of ranges, by name.
#pragma once

#include <heapcore/analysis/areas.h>

// All zeros is an empty one.
struct hc_set {
	uint64_t *members; // by id; NULL for a set of ranges
	hc_area_list areas;
};
void hc_set_deinit(struct hc_set *set);

enum {
	HC_MAX_SET_ARGUMENTS = 3
};

struct hc_set_kind {
	const char *name;
	const char *arguments; // as help shows them, one word each; "" for none
	const char *summary;
	const char *range_noun; // "stacks"; NULL for a set of allocations
	struct hc_error *(*build)(struct hc_analysis *analysis, const uint64_t *arguments,
				  struct hc_set *out);
};

// NULL past the last.
const struct hc_set_kind *hc_set_kind_at(size_t index);

// Keeps the members whose size lies between the two, inclusive.
void hc_set_keep_sizes(const struct hc_heap *heap, struct hc_set *set, uint64_t smallest,
		       uint64_t largest);
// The used or free allocation that holds the address, or an error that says what is there instead.
struct hc_error *hc_allocation_at(struct hc_analysis *analysis, uint64_t address, hc_id *out);
