// Globals, thread-locals and the variables of frames: where types start from.
#pragma once

#include "naming/spread.h"

struct hc_placed_variable {
	struct hc_variable shown; // its name is NULL until someone asks
	struct hc_layout *type;
	Dwarf_Die die;
	uint64_t thread_pointer; // of a thread-local
	struct hc_object object; // owns the bytes of one in pieces
};

// A root, and the variable that best accounts for it.
struct hc_tenant {
	struct hc_placed_variable *variable;
	uint64_t offset;
	unsigned merit;
};

struct hc_variables {
	HC_VEC(struct hc_placed_variable *) all;
	HC_VEC(struct hc_tenant) tenants;
	struct hc_map tenants_by_home; // to an index above, plus one
	// Globals and thread-locals, sorted.
	HC_VEC(struct hc_static {
		struct hc_range range;
		struct hc_placed_variable *variable;
	}) statics;
};

struct hc_placed_variable *hc_variables_add(struct hc_variables *variables,
					    struct hc_placed_variable variable);
// The key of a register in `tenants_by_home`; that of a word in memory is its address.
uint64_t hc_register_key(const struct hc_dwarf *dwarf, const struct hc_thread *thread,
			 unsigned index);
// frames.c
void hc_variables_add_frames(struct hc_dwarf *dwarf, struct hc_variables *variables,
			     const struct hc_thread *thread);
