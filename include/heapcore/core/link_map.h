// The modules that the dynamic loader knows, for cores that lack their first pages.
#pragma once

#include <heapcore/core/core.h>

struct hc_link_entry {
	uint64_t bias, dynamic, name;
	// From fields that only glibc's loader has; zero where they were not found.
	struct hc_range range;
	uint64_t tls_size, tls_align;
};
typedef HC_VEC(struct hc_link_entry) hc_link_map;

// Appends the entries of every namespace.
void hc_link_map_read(const struct hc_core *core, hc_link_map *out);
