// The program's structs that a block of some size may be.
#pragma once

#include "naming/live_types.h"

// Structs that no block's own bytes can tell apart, so that one can be weighed for all.
struct hc_lookalikes {
	size_t first, count;	  // among the list's types, in the order of their names
	uint64_t differing_words; // pointers whose targets are themselves only lookalikes
	bool is_live;		  // such a struct stands alone
};

struct hc_candidate_list {
	HC_VEC(struct hc_layout *) types; // planned
	HC_VEC(struct hc_lookalikes) groups;
	uint64_t number_words, pointer_words; // of any of them
};

// `live` may be NULL. Otherwise it adds the live structs that have a flexible last member.
struct hc_candidates *hc_candidates_create(const struct hc_naming *naming,
					   const struct hc_live_types *live);
void hc_candidates_destroy(struct hc_candidates *candidates);
const struct hc_candidate_list *hc_candidates_for(struct hc_candidates *candidates,
						  const struct hc_allocation *block);
