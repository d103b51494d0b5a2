// std::optional and std::variant, which libstdc++ and libc++ lay out alike under other names.
// Each function turns the type into its cases, or leaves it as it is where a member is missing.
#pragma once

#include <heapcore/containers/decoder.h>

void hc_recognize_optional(struct hc_catalog *catalog, struct hc_layout *type,
			   const char *flag_name);

// The members of a variant. Its storage is a union of the first alternative and the rest.
struct hc_variant_members {
	const char *index, *storage, *first, *rest;
};
void hc_recognize_variant(struct hc_catalog *catalog, struct hc_layout *type,
			  struct hc_variant_members names);
