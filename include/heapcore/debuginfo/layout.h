// One of the program's types. A type that many units repeat is one layout, so layouts compare by
// address. They belong to a catalog, which fills in their members and plans on first use.
#pragma once

#include <heapcore/debuginfo/index.h>

enum {
	HC_DEEPEST_TYPE = 48 // of types within types: damaged information may form a cycle
};
#define HC_NO_OFFSET UINT64_MAX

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
	// These lead nowhere, but tell whether bytes can be of the type.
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
struct hc_scan_plan {
	HC_VEC(struct hc_slot) slots;
	bool has_pointers;
	bool is_polymorphic;
	uint64_t pointer_words, number_words; // a bit for each of the first 64
	uint64_t alignment;
	struct hc_layout *tail; // the element of a flexible last member, or NULL
	uint64_t tail_offset;
};

struct hc_layout {
	enum hc_form form;
	enum hc_language language;
	uint32_t number;  // dense within the catalog, for tables beside it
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
	struct hc_binding *binding; // of a container; the layout frees it
	const char *block_name;	    // for a block that holds one, where that differs from `name`

	bool is_planned, is_being_planned, was_looked_up;
	struct hc_scan_plan plan;
	struct hc_layout *definition; // of a declaration
};

static inline bool hc_layout_is_number(const struct hc_layout *type)
{
	return type->form >= HC_FORM_SIGNED && type->form <= HC_FORM_ENUM;
}

static inline bool hc_layout_is_byte(const struct hc_layout *type)
{
	return type->size == 1 && (type->form == HC_FORM_SIGNED || type->form == HC_FORM_UNSIGNED);
}
