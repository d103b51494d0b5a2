// Finds the fields of a library's types by their names. Offsets come from DWARF, since they differ
// from release to release. A type whose fields are not as expected stays a plain struct.
#pragma once

#include <heapcore/containers/decoder.h>

// The nearest member of that name, also within the library's own members, with its offset from the
// start of `type`. Its `type` is NULL, and its offset HC_NO_OFFSET, where there is none.
struct hc_member hc_find_field(struct hc_catalog *catalog, struct hc_layout *type,
			       const char *name);
// Both of these accept and may return NULL.
struct hc_layout *hc_template_parameter(struct hc_catalog *catalog, struct hc_layout *type,
					unsigned position);
// What a NonNull, or an Option of one, points to.
struct hc_layout *hc_find_pointee(struct hc_catalog *catalog, struct hc_layout *type);

// A binding must not ask for a plan: its element may contain the container that is being planned.
uint64_t hc_alignment_of(struct hc_catalog *catalog, struct hc_layout *type);
// A made-up struct of a key and a value, laid out after `link_bytes` as a compiler would; for an
// entry that debug information may lack. NULL where either type is unknown.
struct hc_layout *hc_entry_of(struct hc_catalog *catalog, struct hc_layout *key,
			      struct hc_layout *value, uint64_t link_bytes,
			      const char *const names[2]);

// Sets the offsets of the decoder's fields. False where one is missing.
bool hc_bind_fields(struct hc_layout *type, struct hc_binding *binding);
// Gives the type a copy of the binding.
void hc_bind(struct hc_layout *type, struct hc_binding binding);
// True where one of the decoder's recipes has bound the type.
bool hc_bind_by_recipe(struct hc_catalog *catalog, struct hc_layout *type,
		       const struct hc_container_decoder *decoder);
