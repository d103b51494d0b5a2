// What DWARF has no table of: a module's variables by address, its structs by name, and the scope
// that each type is declared in.
#pragma once

#include <heapcore/debuginfo/die.h>
#include <heapcore/symbols/demangle.h>

struct hc_global {
	uint64_t address; // unbiased, or an offset in the module's TLS
	Dwarf_Die die;
};
typedef HC_VEC(struct hc_global) hc_globals;

// A struct that the module defines. Repeats in other units are left out.
struct hc_definition {
	Dwarf_Die die;
	uint64_t size;
	const char *scope, *name;
	uint32_t next;	    // with the same name up to '<', as an index plus one
	uint64_t loose_key; // 0 until needed
};

// From this DIE on, types are declared in this scope.
struct hc_scope_run {
	uint64_t first_die;
	const char *prefix; // "", or ends in "::"
};

struct hc_index {
	const struct hc_module *module;
	uint64_t bias;
	enum hc_language language;		    // for units that state none
	hc_globals globals, thread_locals, vtables; // sorted; the last are Rust's
	// gcc gives thread-locals no location on aarch64. These go by the hash of their name.
	hc_globals unplaced;
	HC_VEC(struct hc_definition) definitions;
	// So many come first. The rest are those of other programs that share a dwz file with it.
	size_t own_definitions;
	struct hc_map by_name, typedef_names;
	HC_VEC(struct hc_scope_run) scopes;
	struct hc_names prefixes;
	struct hc_map bare_templates; // hashes of the scopes of those named without their arguments
};

// Empty for a module without DWARF, and incomplete after a cancellation.
struct hc_index *hc_index_create(const struct hc_core *core, struct hc_binaries *binaries,
				 const struct hc_module *module);
void hc_index_destroy(struct hc_index *index);

enum hc_language hc_index_language(const struct hc_index *index, Dwarf_Die *die);
const char *hc_index_scope(const struct hc_index *index, Dwarf_Die *type);
// The typedef by which people know a struct that has no tag, or one such as `_object`; or NULL.
const char *hc_index_typedef_name(const struct hc_index *index, Dwarf_Die *type);
// The key of a name in `by_name`.
uint64_t hc_index_name_hash(const char *name);
