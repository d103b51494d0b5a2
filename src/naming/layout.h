// The program's types, read from DWARF on first use. A type that many units repeat is one layout,
// so layouts compare by address. All of them belong to the catalog.
#pragma once

#include <heapcore/symbols/debug.h>
#include <heapcore/symbols/demangle.h>

enum {
	HC_DEEPEST_TYPE = 48 // of types within types: damaged information may form a cycle
};

enum hc_form {
	HC_FORM_VOID,
	HC_FORM_FUNCTION,
	HC_FORM_SIGNED,
	HC_FORM_UNSIGNED,
	HC_FORM_FLOAT,
	HC_FORM_BOOL,
	HC_FORM_ENUM,
	HC_FORM_POINTER,
	HC_FORM_ARRAY,
	HC_FORM_STRUCT,
	HC_FORM_UNION,
};

struct hc_member {
	const char *name; // NULL for a base class or an anonymous member
	struct hc_layout *type;
	uint64_t offset;
	uint8_t bits, first_bit; // of a bit field
	bool is_default;	 // the case for every tag that no other has
	uint64_t tag;
};
typedef HC_VEC(struct hc_member) hc_members;

enum hc_slot_kind {
	HC_SLOT_POINTER, // `type` is the target
	HC_SLOT_CONTAINER,
	HC_SLOT_ARRAY, // `type` is the element
	HC_SLOT_CHOICE,
	HC_SLOT_UNION,
	// These lead nowhere, but tell whether a block can be of the type.
	HC_SLOT_VTABLE,
	HC_SLOT_SMALL, // a bool or an enum, of at most `count`
	HC_SLOT_TEXT,
};

struct hc_slot {
	enum hc_slot_kind kind;
	uint64_t offset, count;
	struct hc_layout *type;
};

// What a scan must look at in an object, with nested structs flattened.
struct hc_plan {
	HC_VEC(struct hc_slot) slots;
	bool has_pointers;
	bool is_polymorphic;
	uint64_t pointer_words, number_words; // a bit for each of the first 64
	uint64_t alignment;
	struct hc_layout *tail; // the element of a flexible last member, or NULL
	uint64_t tail_offset;
};

enum hc_container_kind {
	HC_STD_STRING,
	HC_STD_VECTOR,
	HC_STD_DEQUE,
	HC_STD_LIST,
	HC_STD_FORWARD_LIST,
	HC_STD_TREE,
	HC_STD_HASH,
	HC_RUST_VEC,
	HC_RUST_DEQUE,
	HC_RUST_SLICE, // a pointer with a length
	HC_RUST_DYN,   // a pointer with a vtable
	HC_RUST_HASH,
	HC_RUST_BTREE,
	HC_RUST_LIST,
};

enum {
	HC_CONTAINER_FIELDS = 5
};
#define HC_NO_FIELD UINT64_MAX

struct hc_container {
	enum hc_container_kind kind;
	struct hc_layout *element;
	uint64_t fields[HC_CONTAINER_FIELDS]; // offsets; library.c lists them for each kind
	uint64_t header;		      // bytes of a block before its first element
	bool is_borrowed;
	const char *name; // of its blocks
	// A B-tree's `element` is its leaf, and that of Rust's list its node.
	struct hc_layout *branch, *key, *value;
	uint64_t count_at, keys_at, values_at, edges_at, most_keys;
};

enum {
	HC_CACHED_ROLES = 21
};

struct hc_layout {
	enum hc_form form;
	enum hc_language language;
	const char *name; // as people write it
	const char *key;  // of a struct: its full name as DWARF has it; otherwise ""
	uint64_t size;
	struct hc_layout *target; // of a pointer; an array's element
	uint64_t count;		  // an array's length, 0 if open
	bool is_declaration;
	bool is_library; // of the standard library, so its members are no business of the user's
	Dwarf_Die die;
	struct hc_index *index;

	// Filled by hc_layout_open().
	bool is_open;
	hc_members members;
	hc_members cases; // a Rust enum, std::optional or std::variant holds one of these
	uint64_t tag_offset, tag_size;
	struct hc_container *container;
	const char *block_name; // for a block that holds one, where that differs from `name`

	bool is_planned, was_looked_up;
	struct hc_plan plan;
	struct hc_layout *definition;	 // of a declaration
	uint32_t roles[HC_CACHED_ROLES]; // see spread.h
};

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

// One walk over a module's units.
struct hc_index {
	const struct hc_module *module;
	uint64_t bias;
	enum hc_language language; // for units that state none
	hc_globals globals, thread_locals, vtables;
	// gcc gives thread-locals no location on aarch64. These go by the hash of their name.
	hc_globals unplaced;
	HC_VEC(struct hc_definition) definitions;
	struct hc_map by_name, typedef_names;
	HC_VEC(struct hc_scope_run) scopes;
};

struct hc_catalog {
	struct hc_binaries *binaries;
	const struct hc_core *core;
	struct hc_index **indexes; // for each module; NULL until needed
	HC_VEC(struct hc_layout *) layouts;
	struct hc_map by_die, by_identity; // to an index above, plus one
	struct hc_names strings;
	unsigned depth;
};

// die.c: attributes, through abstract origins and specifications.
bool hc_die_number(Dwarf_Die *die, unsigned name, uint64_t *out);
bool hc_die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *out);
bool hc_die_is_struct(Dwarf_Die *die);
// NOLINTBEGIN(bugprone-macro-parentheses): `child` is a declarator
#define HC_EACH_CHILD(child, parent)                                                       \
	for (Dwarf_Die child, *more_ = dwarf_child(parent, &child) ? NULL : &child; more_; \
	     more_ = dwarf_siblingof(&child, &child) ? NULL : &child)
// NOLINTEND(bugprone-macro-parentheses)

// index.c. A module without DWARF has an empty index.
struct hc_index *hc_catalog_index(struct hc_catalog *catalog, const struct hc_module *module);
void hc_index_destroy(struct hc_index *index);
enum hc_language hc_index_language(const struct hc_index *index, Dwarf_Die *die);
const char *hc_index_scope(const struct hc_index *index, Dwarf_Die *type);
// The typedef by which people know a struct that has no tag, or one such as `_object`; or NULL.
const char *hc_index_typedef_name(const struct hc_index *index, Dwarf_Die *type);
uint64_t hc_index_name_hash(const char *name);

// lookup.c
bool hc_module_is_glibc(const struct hc_module *module);
// The struct of this full name, however it is spelled. NULL unless just one has it.
struct hc_layout *hc_catalog_find(struct hc_catalog *catalog, const struct hc_module *first,
				  const char *name);
struct hc_layout *hc_catalog_define(struct hc_catalog *catalog, struct hc_layout *declaration);
// The type behind a Rust vtable, or NULL.
struct hc_layout *hc_catalog_behind_vtable(struct hc_catalog *catalog, uint64_t vtable);

// The definition where one can be found, else the type itself.
static inline struct hc_layout *hc_layout_complete(struct hc_catalog *catalog,
						   struct hc_layout *type)
{
	return type->is_declaration ? hc_catalog_define(catalog, type) : type;
}

// layout.c. What cannot be read is void, never NULL.
void hc_catalog_deinit(struct hc_catalog *catalog);
struct hc_layout *hc_layout_of(struct hc_catalog *catalog, struct hc_index *index, Dwarf_Die *type);
// The type of a variable, member or template parameter.
struct hc_layout *hc_layout_of_entry(struct hc_catalog *catalog, struct hc_index *index,
				     Dwarf_Die *entry);
struct hc_layout *hc_catalog_void(struct hc_catalog *catalog);
struct hc_layout *hc_catalog_char(struct hc_catalog *catalog);
HC_PRINTF(2, 3) const char *hc_catalog_text(struct hc_catalog *catalog, const char *format, ...);

// members.c
struct hc_layout *hc_layout_open(struct hc_catalog *catalog, struct hc_layout *type);
// The member that holds the byte, or NULL.
const struct hc_member *hc_members_at(const hc_members *members, uint64_t offset);
const struct hc_member *hc_layout_case(const struct hc_layout *type, uint64_t tag);
// True where `inner` is `outer`, or a member, base or element of it at that offset.
bool hc_layout_contains(struct hc_catalog *catalog, struct hc_layout *outer, uint64_t offset,
			const struct hc_layout *inner);

// library.c: gives a type of a standard library its container, its cases or its block name.
void hc_library_recognize(struct hc_catalog *catalog, struct hc_layout *type);

// plan.c
void hc_layout_make_plan(struct hc_catalog *catalog, struct hc_layout *type);

static inline const struct hc_plan *hc_layout_plan(struct hc_catalog *catalog,
						   struct hc_layout *type)
{
	if (!type->is_planned)
		hc_layout_make_plan(catalog, type);
	return &type->plan;
}

static inline bool hc_layout_is_number(const struct hc_layout *type)
{
	return type->form >= HC_FORM_SIGNED && type->form <= HC_FORM_ENUM;
}

static inline bool hc_layout_is_byte(const struct hc_layout *type)
{
	return type->size == 1 && (type->form == HC_FORM_SIGNED || type->form == HC_FORM_UNSIGNED);
}
