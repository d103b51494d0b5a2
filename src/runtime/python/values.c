#include "runtime/python/values.h"

#include "runtime/python/frames.h"
#include "runtime/python/names.h"
#include "runtime/python/read.h"

#include <inttypes.h>

enum {
	LONGEST_VALUE = 48,
	LONGEST_NAME = 100
};

// Digits have 30 bits. Up to 3.11 the length has the sign, and later it is in the lowest two bits.
static bool write_int(const struct hc_python *python, const struct hc_python_object *object,
		      struct hc_text *out)
{
	uint64_t tag = hc_python_field(python, object, HC_PY_LENGTH), value = 0;
	bool is_negative = python->minor <= 11 ? tag >> 63 : (tag & 3) == 2;
	uint64_t digits = python->minor >= 12 ? tag >> 3 : is_negative ? -tag : tag;

	for (uint64_t i = digits; i--;) {
		if (digits > 3 || value >> 34)
			return false;
		// Read from the word that ends with the digit, since the block may end there too.
		value = value << 30 | hc_python_field(python, object, 20 + 4 * i) >> 32;
	}
	// bool is the one built-in subclass.
	uint64_t base = hc_python_peek(python, object->type->address, HC_PY_TYPE_BASE);
	if (object->type->is_builtin && hc_python_peek(python, base, HC_PY_TYPE_BASE))
		hc_text_add(out, value ? "True" : "False");
	else
		hc_text_printf(out, "%s%" PRIu64, is_negative ? "-" : "", value);
	return true;
}

static bool write_float(uint64_t bits, struct hc_text *out)
{
	size_t start = out->length;
	double value;

	memcpy(&value, &bits, sizeof(value));
	hc_text_printf(out, "%.15g", value);
	if (!strpbrk(out->chars + start, ".ein"))
		hc_text_add(out, ".0");
	return true;
}

static bool write_bytes(const struct hc_python *python, uint64_t address, uint64_t length,
			struct hc_text *out)
{
	const uint8_t *bytes = hc_mem_view(python->mem, address, HC_MIN(length, LONGEST_VALUE));
	size_t start = out->length, shown = 0;

	if (!bytes && length)
		return false;
	hc_text_add(out, "b'");
	for (; shown < length && out->length - start < LONGEST_VALUE; shown++) {
		if (bytes[shown] >= ' ' && bytes[shown] <= '~')
			hc_text_printf(out, "%c", bytes[shown]);
		else
			hc_text_printf(out, "\\x%02x", bytes[shown]);
	}
	hc_text_add(out, shown < length ? "...'" : "'");
	return true;
}

// False, with nothing written, for an object that has no short form.
static bool write_plain(const struct hc_python *python, const struct hc_python_object *object,
			struct hc_text *out)
{
	uint64_t first_field = hc_python_field(python, object, HC_PY_LENGTH);
	HC_AUTO_TEXT text = {0};

	switch (object->type->kind) {
	case HC_PY_INT:
		return write_int(python, object, out);
	case HC_PY_FLOAT:
		return write_float(first_field, out);
	case HC_PY_BYTES:
		return write_bytes(python, object->address + python->extra + HC_PY_BYTES_DATA,
				   first_field, out);
	case HC_PY_BYTEARRAY:
		return write_bytes(python, hc_python_field(python, object, HC_PY_BYTEARRAY_START),
				   first_field, out);
	case HC_PY_STR:
		if (!hc_python_write_text(python, object->address, LONGEST_VALUE, &text))
			return false;
		hc_text_printf(out, "'%s'", hc_text_get(&text));
		return true;
	default:
		return false;
	}
}

// A short tuple of plain values, as keys often are.
static bool write_tuple(const struct hc_python *python, const struct hc_python_object *tuple,
			struct hc_text *out)
{
	uint64_t length = hc_python_field(python, tuple, HC_PY_LENGTH);
	struct hc_python_object item;
	HC_AUTO_TEXT text = {0};

	for (uint64_t i = 0; i < length; i++) {
		hc_text_add(&text, i ? ", " : "");
		if (!hc_python_object_at(python, hc_python_tuple_item(python, tuple->address, i),
					 &item) ||
		    !write_plain(python, &item, &text) || text.length > LONGEST_VALUE)
			return false;
	}
	hc_text_printf(out, "(%s%s)", hc_text_get(&text), length == 1 ? "," : "");
	return true;
}

static bool is_none(const struct hc_python *python, const struct hc_python_object *object)
{
	return object->type->is_builtin &&
	       object->type->basic_size == HC_PY_HEADER + python->extra &&
	       hc_python_look_up(python, object->type->dict, "__bool__") &&
	       !hc_python_look_up(python, object->type->dict, "__reduce__");
}

// A class, a module, a function and the like say which they are.
static bool write_named(const struct hc_python *python, struct hc_binaries *binaries,
			const struct hc_python_object *object, struct hc_text *out)
{
	const struct hc_python_type *itself = hc_python_type_at(python, object->address);
	uint64_t code = hc_python_code_of(python, object), name = 0;

	if (code)
		name = hc_python_peek(python, code, python->layout->code.name);
	else if (object->type->kind == HC_PY_MODULE)
		name = hc_python_look_up(python, hc_python_field(python, object, HC_PY_MODULE_DICT),
					 "__name__");
	if (!name && !itself)
		return false;
	hc_text_add(out, itself ? "<class " : "<");
	hc_python_write_type(python, binaries, itself ?: object->type, out);
	if (name) {
		hc_text_add(out, " ");
		hc_python_write_text(python, name, LONGEST_NAME, out);
	}
	hc_text_add(out, ">");
	return true;
}

void hc_python_write_value(const void *state, struct hc_binaries *binaries, uint64_t value,
			   struct hc_text *out)
{
	const struct hc_python *python = state;
	struct hc_python_object object;
	uint64_t length;

	if (!hc_python_object_at(python, value, &object)) {
		hc_text_printf(out, "0x%" PRIx64, value);
		return;
	}
	if (write_plain(python, &object, out) || write_named(python, binaries, &object, out) ||
	    (object.type->kind == HC_PY_TUPLE && write_tuple(python, &object, out)))
		return;
	if (is_none(python, &object)) {
		hc_text_add(out, "None");
		return;
	}
	hc_text_add(out, "<");
	hc_python_write_type(python, binaries, object.type, out);
	if (hc_python_length(python, &object, &length))
		hc_text_printf(out, " of %s", hc_grouped(length).text);
	hc_text_printf(out, " at 0x%" PRIx64 ">", value);
}

struct description {
	const struct hc_python *python;
	struct hc_binaries *binaries;
	struct hc_script_description *out;
};

static bool has_room(const struct description *description)
{
	return description->out->attributes.count < HC_MOST_SCRIPT_ATTRIBUTES;
}

// Takes the name over.
static void add(const struct description *description, char *name, uint64_t value)
{
	struct hc_text text = {0};

	if (!value || !name || !has_room(description)) {
		description->out->omitted += value && name;
		free(name);
		return;
	}
	hc_python_write_value(description->python, description->binaries, value, &text);
	HC_PUSH(&description->out->attributes, {name, hc_text_take(&text)});
}

static char *copy_name(const struct hc_python *python, uint64_t str)
{
	struct hc_text name = {0};

	hc_python_write_text(python, str, LONGEST_NAME, &name);
	return name.chars;
}

static void add_attributes(const struct description *description,
			   const struct hc_python_entries *entries)
{
	for (uint64_t i = 0; i < entries->count; i++)
		add(description, copy_name(description->python, hc_python_key(entries, i)),
		    hc_python_value(description->python, entries, i));
}

static void add_entries(const struct description *description, uint64_t dict)
{
	struct hc_python_entries entries;

	hc_python_read_dict(description->python, dict, &entries);
	for (uint64_t i = 0; i < entries.count && has_room(description); i++) {
		HC_AUTO_TEXT key = {0};
		uint64_t value = hc_python_value(description->python, &entries, i);
		if (!value)
			continue;
		hc_python_write_value(description->python, description->binaries,
				      hc_python_key(&entries, i), &key);
		add(description, hc_format("[%s]", hc_text_get(&key)), value);
	}
}

static void add_items(const struct description *description, struct hc_range slots, unsigned stride)
{
	enum {
		MOST_TRIED = 1 << 16
	};
	uint64_t count = HC_MIN(hc_range_size(slots) / stride, MOST_TRIED);

	for (uint64_t i = 0; i < count && has_room(description); i++) {
		uint64_t slot = slots.start + i * stride;
		// In a set, a deleted entry's hash is -1.
		if (stride == 8 || hc_mem_peek(description->python->mem, slot + 8) != UINT64_MAX)
			add(description, hc_format("[%zu]", description->out->attributes.count),
			    hc_mem_peek(description->python->mem, slot));
	}
}

static void add_contents(const struct description *description,
			 const struct hc_python_object *object, uint64_t length)
{
	const struct hc_python *python = description->python;
	uint64_t first = object->address + python->extra + python->layout->tuple_items;

	if (object->type->kind == HC_PY_DICT) {
		add_entries(description, object->address);
	} else if (object->type->kind == HC_PY_SET) {
		first = hc_python_field(python, object, HC_PY_SET_TABLE);
		uint64_t size = 16 * (hc_python_field(python, object, HC_PY_SET_MASK) + 1);
		add_items(description, (struct hc_range){first, first + size}, 16);
	} else if (object->type->kind == HC_PY_DEQUE) {
		for (uint64_t block = 0;
		     has_room(description) && hc_python_next_deque_block(python, object, &block);)
			add_items(description, hc_python_deque_items(python, object, block), 8);
	} else {
		if (object->type->kind == HC_PY_LIST)
			first = hc_python_field(python, object, HC_PY_LIST_ITEMS);
		add_items(description, (struct hc_range){first, first + 8 * length}, 8);
	}
	description->out->omitted = length - HC_MIN(length, description->out->attributes.count);
}

static void add_fields(const struct description *description, const struct hc_python_object *object)
{
	const struct hc_python *python = description->python;
	uint64_t slot = hc_python_dict_slot(python, object),
		 address = hc_python_frame_within(python, object);
	uint64_t dict = slot ? hc_mem_peek(python->mem, slot) : 0;
	struct hc_python_entries entries;
	struct hc_python_frame frame;

	if (address && hc_python_read_frame(python, address, &frame))
		for (uint64_t i = 0; i < frame.local_count && frame.locals + 8 * i < frame.top; i++)
			add(description,
			    copy_name(python, hc_python_local_name(python, frame.code, i)),
			    hc_python_untag(python,
					    hc_mem_peek(python->mem, frame.locals + 8 * i)));
	if (hc_python_read_values(python, object, &entries) ||
	    (hc_python_kind_at(python, dict) == HC_PY_DICT &&
	     hc_python_read_dict(python, dict, &entries)))
		add_attributes(description, &entries);
	for (uint32_t i = 0; i < object->type->member_count; i++) {
		const struct hc_python_member *member =
			&python->members.items[object->type->first_member + i];
		if (object->address + member->offset != slot)
			add(description,
			    hc_binaries_string(description->binaries, member->name, LONGEST_NAME),
			    hc_python_word(object, member->offset));
	}
	if (object->type->kind == HC_PY_CELL)
		add(description, hc_strdup("cell_contents"),
		    hc_python_field(python, object, HC_PY_HEADER));
}

void hc_python_describe(const void *state, struct hc_binaries *binaries,
			const struct hc_allocation *block, struct hc_script_description *out)
{
	struct description description = {state, binaries, out};
	struct hc_python_object object;
	uint64_t length;

	if (!hc_python_object_in(state, block, &object))
		return;
	if (!write_plain(state, &object, &out->value))
		write_named(state, binaries, &object, &out->value);
	if (hc_python_length(state, &object, &length))
		add_contents(&description, &object, length);
	add_fields(&description, &object);
}
