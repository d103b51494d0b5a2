// The namer for runtimes. What a runtime knows is sure, so the other namers of types pass over it.
#pragma once

#include <heapcore/naming/member_path.h>

// Labels the runtimes' blocks, and takes them out of the naming's scope.
void hc_name_script_blocks(struct hc_naming *naming);
// Puts them back.
void hc_restore_script_blocks(struct hc_naming *naming);
// Accepts NULL.
void hc_script_names_destroy(struct hc_script_names *names);

// For a block with such a label. False where the runtime has no name for the slot.
bool hc_script_member_path(const struct hc_naming *naming, const struct hc_allocation *allocation,
			   uint64_t slot, struct hc_member_path *out);
