// Finds a module's structs by name, although compilers and demanglers spell names differently.
#pragma once

#include <heapcore/debuginfo/index.h>

// The next definition with this full name after `previous`, which starts as NULL; or NULL.
struct hc_definition *hc_next_definition(struct hc_index *index, const char *name,
					 const struct hc_definition *previous);
