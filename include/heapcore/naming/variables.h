// The variables that roots belong to, by debug information. For one thread at a time.
#pragma once

#include <heapcore/naming/member_path.h>

// A global, a thread-local or a frame's variable.
struct hc_variable {
	const char *name;     // qualified, for a global
	const char *function; // NULL unless in a frame
	unsigned depth;	      // of that frame; the innermost is 0
};

// The variable that holds a word, or NULL. `path` is set to the way from the variable to the word.
// For a register that a callee saved, the slot is where it was saved.
const struct hc_variable *hc_naming_variable_at(const struct hc_naming *naming, uint64_t slot,
						struct hc_member_path *path);
// The same for a register.
const struct hc_variable *hc_naming_variable_in(const struct hc_naming *naming,
						const struct hc_root_value *value,
						struct hc_member_path *path);
