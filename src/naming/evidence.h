// Whether bytes can be of a type. All of this may read DWARF.
#pragma once

#include "naming/roles.h"

struct hc_evidence {
	unsigned against, neutral;
	unsigned odd;	// possible, but too unlikely to guess on
	unsigned typed; // points for pointers and containers that lead to what they should
	unsigned plain; // points for text, and for pointers that are merely valid
};

// Looks at an object in a block, and at what it points to. Its numbers must be neither text nor
// pointers.
struct hc_evidence hc_weigh_block(const struct hc_naming *naming, const struct hc_allocation *block,
				  uint64_t offset, struct hc_layout *type);

// Bits for a block's first 64 words.
struct hc_misfits {
	uint64_t nonzero;
	uint64_t as_number, as_pointer; // it would count against any type that has one there
};
// Only the words in the two masks are tried as numbers and as pointers.
struct hc_misfits hc_find_misfits(const struct hc_naming *naming, const struct hc_allocation *block,
				  uint64_t number_words, uint64_t pointer_words);

static inline bool hc_rules_out(struct hc_misfits misfits, const struct hc_scan_plan *plan)
{
	return misfits.as_number & plan->number_words || misfits.as_pointer & plan->pointer_words;
}

// Looks at the object alone, and tolerates a few members that were never set.
bool hc_is_plausible(const struct hc_naming *naming, const struct hc_object *object,
		     struct hc_layout *type);
// Stricter, for where no block's size confirms the type.
bool hc_is_sound(const struct hc_naming *naming, const struct hc_object *object,
		 struct hc_layout *type);
// True where one of the type's numbers is an address in the heap or in a module.
bool hc_has_address_for_number(const struct hc_naming *naming, const struct hc_object *object,
			       struct hc_layout *type);
// The member that a union holds, or NULL where that cannot be told.
const struct hc_member *hc_active_member(const struct hc_naming *naming,
					 const struct hc_object *object, struct hc_layout *type);
// How many printable bytes come first, of at most `most`.
size_t hc_object_text_length(const struct hc_naming *naming, const struct hc_object *object,
			     size_t most);
