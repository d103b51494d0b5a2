// Types from debug information. Missing or damaged information costs names and nothing else.
// Not for use by several threads at once.
#pragma once

#include <heapcore/types/types.h>
#include <heapcore/util/text.h>

struct hc_dwarf;

// Spreads types along pointers from globals, thread-locals, frames and objects known by vtable,
// then guesses at the leaked rest. Relabels `types`, and adds to its holders and idle words.
struct hc_dwarf *hc_dwarf_create(struct hc_types *types, const uint64_t *anchored,
				 struct hc_caveats *caveats);
void hc_dwarf_destroy(struct hc_dwarf *dwarf);

// After hc_types_name_the_rest(): turns an owner's "struct job+0x10" into "struct job.data".
void hc_dwarf_name_owners(struct hc_dwarf *dwarf);

// A global, a thread-local or a frame's variable.
struct hc_variable {
	const char *name;     // qualified, for a global
	const char *function; // NULL unless in a frame
	unsigned depth;	      // of that frame; the innermost is 0
	const char *type;
	const void *details;
};

// The variable that a root belongs to, or NULL. `member` gets the way from it to the slot, as in
// ".buckets[12]". For a register that a callee saved, the slot is where it was saved.
const struct hc_variable *hc_dwarf_variable_at(struct hc_dwarf *dwarf, uint64_t slot,
					       struct hc_text *member);
const struct hc_variable *hc_dwarf_variable_in(struct hc_dwarf *dwarf,
					       const struct hc_root_value *value,
					       struct hc_text *member);

// Appends the way from a typed allocation to one of its bytes: ".next", "[12].name", or nothing
// where it is the whole. Like the two above, it stops at a container or smart pointer, so that
// "._M_dataplus._M_p" and ".buf.inner.ptr" never show. False where the type is unknown.
bool hc_dwarf_member(struct hc_dwarf *dwarf, const struct hc_allocation *allocation,
		     uint64_t offset, struct hc_text *out);
// The declared type of what the last of these three calls found, as people write it, or NULL.
const char *hc_dwarf_member_type(const struct hc_dwarf *dwarf);

// How source code reaches into a block.
enum hc_access {
	HC_ACCESS_ARROW,
	HC_ACCESS_DOT,	// Rust
	HC_ACCESS_NODE, // through its container, which hides nodes and links
};
enum hc_access hc_dwarf_access(const struct hc_dwarf *dwarf, hc_id id);

// False where DWARF says nothing of the block's size. For a single object both are its size.
// Unlike the rest, threads may call this at once.
bool hc_dwarf_fill(struct hc_dwarf *dwarf, const struct hc_allocation *allocation,
		   struct hc_fill *out);

// Calls `visit` for the first fields of a typed allocation, with each value as source would show
// it.
void hc_dwarf_fields(struct hc_dwarf *dwarf, const struct hc_allocation *allocation,
		     void (*visit)(void *context, uint64_t offset, const char *name,
				   const char *type, const char *value),
		     void *context);
