// The program's types, read from DWARF on first use. What cannot be read is void, never NULL.
// For one thread at a time, since libdw is. After a cancellation some types may be missing for
// good.
#pragma once

#include <heapcore/debuginfo/layout.h>

struct hc_catalog {
	struct hc_binaries *binaries;
	const struct hc_core *core;
	// Called once a standard library's type has its members. It may give it a binding, cases or
	// a block name.
	void (*recognize)(struct hc_catalog *catalog, struct hc_layout *type);
	struct hc_index **indexes; // for each module; NULL until needed
	HC_VEC(struct hc_layout *) layouts;
	struct hc_map by_die, by_identity; // to an index above, plus one
	struct hc_map by_code;		   // likewise, for callables.h
	struct hc_names strings;
	unsigned depth; // of the reading under way
};

struct hc_catalog *hc_catalog_create(const struct hc_core *core, struct hc_binaries *binaries,
				     void (*recognize)(struct hc_catalog *, struct hc_layout *));
void hc_catalog_destroy(struct hc_catalog *catalog);
struct hc_index *hc_catalog_index(struct hc_catalog *catalog, const struct hc_module *module);
// A text that lasts as long as the catalog.
HC_PRINTF(2, 3) const char *hc_catalog_text(struct hc_catalog *catalog, const char *format, ...);

struct hc_layout *hc_layout_of(struct hc_catalog *catalog, struct hc_index *index, Dwarf_Die *type);
// The type of a variable, member or template parameter.
struct hc_layout *hc_layout_of_entry(struct hc_catalog *catalog, struct hc_index *index,
				     Dwarf_Die *entry);
struct hc_layout *hc_catalog_void(struct hc_catalog *catalog);
struct hc_layout *hc_catalog_char(struct hc_catalog *catalog);
struct hc_layout *hc_catalog_char16(struct hc_catalog *catalog);
struct hc_layout *hc_catalog_pointer_to(struct hc_catalog *catalog, struct hc_layout *target);
// A struct that has no DIE. The members are copied.
struct hc_layout *hc_catalog_struct(struct hc_catalog *catalog, const char *name, uint64_t size,
				    const struct hc_member *members, size_t count);

bool hc_module_is_glibc(const struct hc_module *module);
// The struct of this full name, however it is spelled. NULL unless just one has it.
struct hc_layout *hc_catalog_find(struct hc_catalog *catalog, const struct hc_module *first,
				  const char *name);
// The type behind a Rust vtable, or NULL.
struct hc_layout *hc_catalog_behind_vtable(struct hc_catalog *catalog, uint64_t vtable);
// The definition where one can be found, else the type itself.
struct hc_layout *hc_layout_complete(struct hc_catalog *catalog, struct hc_layout *type);
