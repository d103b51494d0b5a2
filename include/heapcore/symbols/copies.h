// A program that uses a library's variable directly gets a copy of it, and the library then uses
// that copy too. Debug information still describes only the original.
#pragma once

#include <heapcore/symbols/binaries.h>

struct hc_copied_variable {
	struct hc_range range;
	const char *symbol; // mangled
};
typedef HC_VEC(struct hc_copied_variable) hc_copied_variables;

// The caller frees the items.
hc_copied_variables hc_binaries_copied_variables(struct hc_binaries *binaries);
// The address of the original, or 0.
uint64_t hc_binaries_original(struct hc_binaries *binaries, const struct hc_copied_variable *copy);
