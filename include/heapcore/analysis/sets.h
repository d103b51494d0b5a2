// Sets of allocations and of ranges: by name, by type, and by their references.
#pragma once

#include <heapcore/analysis/areas.h>

// All zeros is an empty one.
struct hc_set {
	uint64_t *members; // by id; NULL for a set of ranges
	hc_u32s order;	   // where that is not the order of addresses; may name former members too
	hc_area_list areas;
};
void hc_set_deinit(struct hc_set *set);
// Steps through the members in the set's order; `position` starts at 0.
bool hc_set_next(const struct hc_heap *heap, const struct hc_set *set, size_t *position, hc_id *id);

// References that a query is not to follow.
struct hc_skips {
	bool tainted;	// weak ones, and words of text
	bool unfavored; // into a container's block, from anywhere but the place that owns it
};

enum {
	HC_MAX_SET_ARGUMENTS = 3
};

struct hc_set_request {
	uint64_t arguments[HC_MAX_SET_ARGUMENTS];
	struct hc_skips skips;
};

struct hc_set_kind {
	const char *name;
	const char *arguments; // as help shows them, one word each; "" for none
	const char *summary;
	const char *range_noun; // "stacks"; NULL for a set of allocations
	struct hc_error *(*build)(struct hc_analysis *analysis,
				  const struct hc_set_request *request, struct hc_set *out);
};

// NULL past the last.
const struct hc_set_kind *hc_set_kind_at(size_t index);
// The members of the set `derived`, for the caller to change. Empty at first.
uint64_t *hc_analysis_derived(struct hc_analysis *analysis);
// The used or free allocation that holds the address, or an error that says what is there instead.
struct hc_error *hc_allocation_at(struct hc_analysis *analysis, uint64_t address, hc_id *out);

// Keeps the members whose size lies between the two, inclusive.
void hc_set_keep_sizes(const struct hc_heap *heap, struct hc_set *set, uint64_t smallest,
		       uint64_t largest);
// Keeps the members that the allocator of this name made, in whichever case it is written.
void hc_set_keep_allocator(const struct hc_heap *heap, struct hc_set *set, const char *name);
// Keeps the first member, and those whose number is a power of `base`, which is at least 2.
void hc_set_keep_sample(const struct hc_heap *heap, struct hc_set *set, uint64_t base);
// Puts the largest first, or those with the most resident bytes. Only `limit` are sure of a place.
void hc_set_sort_by_size(struct hc_analysis *analysis, struct hc_set *set, bool by_resident,
			 uint64_t limit);

// A bound on how many other allocations a member points into, or is pointed into by.
struct hc_link_bound {
	enum {
		HC_LINKS_IN,
		HC_LINKS_OUT,
		HC_LINKS_TO_FREE
	} direction;
	uint64_t *others; // only these count; NULL for all
	uint64_t least, most;
};
void hc_set_keep_linked(struct hc_analysis *analysis, struct hc_set *set,
			const struct hc_link_bound *bound, struct hc_skips skips);

#define HC_ANY_OFFSET UINT64_MAX

// One way to extend a set from a member to its neighbours. States are numbered, 0 being the first.
struct hc_extension {
	enum {
		HC_EXTEND_OUT,
		HC_EXTEND_TO_LEAKED,
		HC_EXTEND_IN
	} direction;
	uint64_t *members, *others; // NULL for all
	uint64_t member_offset, other_offset;
	uint32_t state, next_state;
};

// One reference that an extension met.
struct hc_extension_step {
	hc_id from, to;
	uint32_t rule;
	uint32_t reached; // how many members the set had just before
	bool is_repeat;	  // `to` was among them
};
typedef HC_VEC(struct hc_extension_step) hc_extension_steps;

// Adds what the rules lead to, depth first, and orders the set so. `steps` may be NULL.
void hc_set_extend(struct hc_analysis *analysis, struct hc_set *set,
		   const struct hc_extension *rules, size_t count, struct hc_skips skips,
		   hc_extension_steps *steps);
