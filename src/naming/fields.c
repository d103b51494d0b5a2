#include <heapcore/naming/fields.h>

#include "naming/evidence.h"

#include <heapcore/util/text.h>

#include <dwarf.h>
#include <inttypes.h>

enum {
	MOST_FIELDS = 48,
	MOST_STEPS = 4096,
	SHOWN_ELEMENTS = 8,
	LONGEST_TEXT = 60
};

struct listing {
	const struct hc_naming *naming;
	uint64_t block;
	hc_field_visitor *visit;
	void *context;
	struct hc_text name;
	unsigned shown, steps, depth;
};

// Text that is not counted ends at a null byte.
static void write_text(const struct hc_naming *naming, uint64_t address, uint64_t room,
		       bool is_counted, struct hc_text *out)
{
	uint8_t byte;
	uint64_t i = 0;

	hc_text_add(out, "\"");
	for (; i < room && hc_binaries_read(naming->catalog->binaries, address + i, &byte, 1) &&
	       (byte || is_counted);
	     i++) {
		if (i == LONGEST_TEXT) {
			hc_text_add(out, "\"...");
			return;
		}
		if (byte == '"' || byte == '\\')
			hc_text_printf(out, "\\%c", byte);
		else if (byte == '\n' || byte == '\r' || byte == '\t')
			hc_text_add(out, byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : "\\t");
		else
			hc_text_printf(out, byte < ' ' || byte >= 0x7f ? "\\x%02x" : "%c", byte);
	}
	hc_text_add(out, "\"");
}

static void write_utf16(const struct hc_naming *naming, uint64_t address, uint64_t length,
			struct hc_text *out)
{
	uint16_t unit;
	uint64_t i = 0;

	hc_text_add(out, "\"");
	for (; i < HC_MIN(length, LONGEST_TEXT) &&
	       hc_binaries_read(naming->catalog->binaries, address + 2 * i, &unit, 2);
	     i++)
		hc_text_printf(out,
			       unit < ' ' || unit >= 0x7f    ? "\\u%04x"
			       : unit == '"' || unit == '\\' ? "\\%c"
							     : "%c",
			       unit);
	hc_text_add(out, i < length ? "\"..." : "\"");
}

static const char *enumerator(struct hc_layout *type, uint64_t value, uint64_t mask)
{
	uint64_t own;

	HC_EACH_CHILD(child, &type->die)
		if (hc_die_number(&child, DW_AT_const_value, &own) && (own & mask) == value)
			return dwarf_diename(&child);
	return NULL;
}

static void write_number(const struct hc_naming *naming, const struct hc_object *object,
			 const struct hc_member *member, struct hc_text *out)
{
	struct hc_layout *type = member->type;
	unsigned bits = member->bits ?: 8 * HC_MIN(type->size, 16);
	uint64_t value;

	if (!bits || member->first_bit + bits > 64 ||
	    !hc_object_read(naming->heap->mem, object, 0, (member->first_bit + bits + 7) / 8,
			    &value))
		return hc_text_add(out, "?");
	uint64_t mask = UINT64_MAX >> (64 - bits);
	value = value >> member->first_bit & mask;
	const char *name = type->form == HC_FORM_ENUM ? enumerator(type, value, mask) : NULL;
	union {
		uint64_t bits;
		double wide;
		float narrow;
	} real = {value};

	if (name)
		hc_text_add(out, name);
	else if (type->form == HC_FORM_BOOL && value <= 1)
		hc_text_add(out, value ? "true" : "false");
	else if (type->form == HC_FORM_FLOAT)
		hc_text_printf(out, "%g", bits == 64 ? real.wide : real.narrow);
	else if (type->form == HC_FORM_SIGNED && value >> (bits - 1))
		hc_text_printf(out, "-%" PRIu64, -value & mask);
	else
		hc_text_printf(out, "%" PRIu64, value);
}

static void write_pointer(const struct hc_naming *naming, const struct hc_object *object,
			  const struct hc_layout *type, struct hc_text *out)
{
	struct hc_symbol symbol;
	uint64_t value;
	uint8_t byte;

	if (!hc_object_word(naming->heap->mem, object, 0, &value) || !value)
		return hc_text_add(out, value || object->size < type->size ? "?" : "null");
	hc_text_printf(out, "0x%" PRIx64, value);
	if (!strcmp(type->target->name, "char") &&
	    hc_binaries_read(naming->catalog->binaries, value, &byte, 1)) {
		hc_text_add(out, " ");
		write_text(naming, value, UINT64_MAX, false, out);
	} else if (hc_binaries_symbol(naming->catalog->binaries, value, &symbol)) {
		hc_text_printf(out, " <%s>", symbol.name);
	} else if (hc_heap_is_free(naming->heap, hc_heap_find(naming->heap, value))) {
		hc_text_add(out, " (freed)");
	}
}

static void write_container(const struct hc_naming *naming, const struct hc_object *object,
			    const struct hc_binding *binding, struct hc_text *out)
{
	struct hc_container container;
	enum hc_container_state state =
		hc_container_read(naming->heap, binding, object, &container);

	if (state <= HC_CONTAINER_UNKNOWN)
		return hc_text_add(out, state == HC_CONTAINER_BROKEN ? "(not valid)" : "?");
	if (binding->holds_text && container.element_size == 2)
		write_utf16(naming, container.data, container.length, out);
	else if (binding->holds_text)
		write_text(naming, container.data, container.length, true, out);
	else if (binding->decoder->is_dynamic)
		hc_text_add(out, container.length ? container.element->name : "empty");
	else if (container.knows_length || state == HC_CONTAINER_EMPTY)
		hc_text_printf(out, "length %s", hc_grouped(container.length).text);
	else
		hc_text_add(out, "elements");
	if (state != HC_CONTAINER_HOLDS)
		return;
	if (container.capacity != container.length)
		hc_text_printf(out, ", capacity %s", hc_grouped(container.capacity).text);
	hc_text_printf(out, " at 0x%" PRIx64, container.block.address);
}

static void list(struct listing *listing, const struct hc_object *object,
		 const struct hc_member *member, const char *declared);

static void list_elements(struct listing *listing, const struct hc_object *object,
			  struct hc_layout *type, uint64_t count)
{
	size_t length = listing->name.length;

	for (uint64_t i = 0;
	     type->size && i < HC_MIN(HC_MIN(count, SHOWN_ELEMENTS), object->size / type->size);
	     i++) {
		struct hc_object element = hc_object_from(object, i * type->size);
		hc_text_printf(&listing->name, "[%" PRIu64 "]", i);
		list(listing, &element, &(struct hc_member){.type = type}, type->name);
		hc_text_truncate(&listing->name, length);
	}
}

// A member without a name of its own goes by the declared type of what is around it.
static void list_member(struct listing *listing, const struct hc_object *object,
			const struct hc_layout *owner, const struct hc_member *member,
			const char *declared)
{
	const char *name = hc_member_name(owner, member);
	struct hc_object inner = hc_object_from(object, member->offset);
	size_t length = listing->name.length;

	if (name && hc_starts_with(name, "_vptr"))
		return;
	if (name)
		hc_text_printf(&listing->name, "%s%s", length ? "." : "", name);
	list(listing, &inner, member, name ? member->type->name : declared);
	hc_text_truncate(&listing->name, length);
}

// Of a library's type, such as a smart pointer or a mutex, only the part that the user put in.
static const struct hc_member *payload_of(const struct hc_naming *naming,
					  const struct hc_layout *type)
{
	const struct hc_member *best = NULL;

	HC_EACH(member, &type->members) {
		bool leads = hc_layout_plan(naming->catalog, member->type)->has_pointers;
		if (!best || (leads && !best->type->plan.has_pointers) ||
		    (!best->type->plan.has_pointers && member->type->size >= best->type->size))
			best = member;
	}
	return best;
}

// Lists the fields of a struct, or else writes its value.
static void list_struct(struct listing *listing, const struct hc_object *object,
			struct hc_layout *type, const char *declared, struct hc_text *value)
{
	const struct hc_member *only = NULL;

	if (type->cases.count) {
		only = hc_active_case(listing->naming->heap->mem, object, type);
		if (only && only->name &&
		    !hc_layout_open(listing->naming->catalog, only->type)->members.count &&
		    (!only->is_default || only->type->form == HC_FORM_STRUCT) &&
		    !only->type->cases.count && !only->type->binding)
			return hc_text_add(value, only->name);
	} else if (type->form == HC_FORM_UNION && !type->is_library) {
		only = hc_active_member(listing->naming, object, type) ?: type->members.items;
	} else if (type->is_library && !hc_starts_with(type->key, "std::pair<") &&
		   !hc_starts_with(type->key, "std::tuple<")) {
		only = payload_of(listing->naming, type);
	} else {
		HC_EACH(member, &type->members)
			list_member(listing, object, type, member, declared);
	}
	if (only)
		list_member(listing, object, type, only, declared);
}

static void list(struct listing *listing, const struct hc_object *object,
		 const struct hc_member *member, const char *declared)
{
	const struct hc_naming *naming = listing->naming;
	struct hc_layout *type = hc_layout_open(naming->catalog, member->type);
	HC_AUTO_TEXT value = {0};

	if (listing->shown == MOST_FIELDS || ++listing->steps > MOST_STEPS ||
	    listing->depth == HC_DEEPEST_TYPE)
		return;
	listing->depth++;
	if (hc_layout_is_number(type))
		write_number(naming, object, member, &value);
	else if (type->form == HC_FORM_POINTER)
		write_pointer(naming, object, type, &value);
	else if (type->binding)
		write_container(naming, object, type->binding, &value);
	else if (type->form == HC_FORM_ARRAY && hc_layout_is_byte(type->target))
		write_text(naming, object->address,
			   HC_MIN(type->count > 1 ? type->count : UINT64_MAX, object->size),
			   strcmp(type->target->name, "char") != 0, &value);
	else if (type->form == HC_FORM_ARRAY)
		list_elements(listing, object, type->target, type->count ?: UINT64_MAX);
	else
		list_struct(listing, object, type, declared, &value);
	listing->depth--;
	if (!value.length)
		return;
	listing->shown++;
	listing->visit(listing->context, object->address - listing->block,
		       listing->name.length ? listing->name.chars : "value", declared, value.chars);
}

// A ring, a hash table or a deque's block has gaps, where anything may lie.
static uint64_t leading_elements(const struct hc_naming *naming, const struct hc_allocation *block,
				 const struct hc_role *role)
{
	struct hc_fill fill;

	if (role->kind < HC_ROLE_ELEMENTS)
		return UINT64_MAX;
	return role->type->binding->decoder->is_sequence && hc_naming_fill(naming, block, &fill)
		       ? fill.elements
		       : 0;
}

void hc_naming_fields(const struct hc_naming *naming, const struct hc_allocation *allocation,
		      hc_field_visitor *visit, void *context)
{
	struct listing listing = {naming, allocation->address, visit, .context = context};
	const struct hc_role *role = hc_role_of(naming, allocation->id);
	const struct hc_binding *nodes = role->kind == HC_ROLE_NODE ? role->type->binding : NULL;
	uint64_t first;
	struct hc_layout *type = hc_role_element(role, &first);

	if (role->kind == HC_ROLE_ELEMENTS && role->type->binding->holds_text)
		return;
	if (!type || hc_layout_is_byte(type) || (nodes && nodes->decoder->has_arrays))
		return;
	if (nodes && nodes->values->type) {
		type = nodes->values->type;
		first = nodes->values->offset;
	}
	struct hc_object object = hc_block_object(allocation, first);
	if (role->kind == HC_ROLE_BYTES || role->kind == HC_ROLE_ARRAY ||
	    role->kind == HC_ROLE_ELEMENTS)
		list_elements(&listing, &object, type, leading_elements(naming, allocation, role));
	else
		list(&listing, &object, &(struct hc_member){.type = type}, type->name);
	free(listing.name.chars);
}
