#include "runtime/python/references.h"

#include "runtime/python/frames.h"
#include "runtime/python/read.h"

// The number of a name is the address of a str, unless it has one of these bits.
static const uint64_t c_string_bit = 1ULL << 62, word_bit = 1ULL << 63;

enum word {
	WORD_CLASS,
	WORD_KEYS,
	WORD_CODE,
	WORD_DEFAULTS,
	WORD_CALLBACK,
	WORD_CELL
};
static const char *const words[] = {"__class__",    "keys()",	    "__code__",
				    "__defaults__", "__callback__", "cell_contents"};

static const struct hc_script_step hidden = {HC_SCRIPT_STEP_HIDDEN, 0};
static const struct hc_script_step unknown = {HC_SCRIPT_STEP_UNKNOWN, 0};
static const struct hc_script_step any_item = {HC_SCRIPT_STEP_KEY, 0};

static struct hc_script_step named(uint64_t number)
{
	return number ? (struct hc_script_step){HC_SCRIPT_STEP_NAME, number} : unknown;
}

static struct hc_script_step named_by_str(uint64_t str)
{
	return str < c_string_bit ? named(str) : unknown;
}

static struct hc_script_step item(uint64_t first, uint64_t slot)
{
	return (struct hc_script_step){HC_SCRIPT_STEP_INDEX, (slot - first) / 8};
}

// Some programs use an object's attributes as a table, and then their names are data. Names in a
// program's text are interned, and an object has few of them.
static struct hc_script_step entry_step(const struct hc_python *python,
					const struct hc_python_entries *entries, uint64_t index,
					bool are_attributes)
{
	enum {
		MOST_ATTRIBUTES = 512
	};
	struct hc_python_text text;

	if (index >= entries->count)
		return unknown;
	uint64_t key = hc_python_key(entries, index);
	if (are_attributes && entries->count <= MOST_ATTRIBUTES &&
	    hc_python_kind_at(python, key) == HC_PY_STR &&
	    hc_python_read_text(python, key, &text) && text.is_interned)
		return named_by_str(key);
	return (struct hc_script_step){HC_SCRIPT_STEP_KEY, key};
}

static struct hc_script_step buffer_step(const struct hc_python *python,
					 const struct hc_allocation *block, uint64_t slot)
{
	uint64_t start = block->address + hc_python_padding(python, block);
	struct hc_python_entries entries;
	struct hc_python_object owner;

	if (python->roles[block->id] == HC_PY_ROLE_INTERPRETER ||
	    !hc_python_owner_of(python, block->id, &owner))
		return unknown;
	bool are_attributes = owner.type->kind != HC_PY_DICT ||
			      python->roles[python->owners[block->id]] == HC_PY_ROLE_ATTRIBUTES;
	switch (python->roles[block->id]) {
	case HC_PY_ROLE_KEYS:
		if (!hc_python_read_keys(python, start, &entries))
			return unknown;
		if ((slot - entries.first_key) % entries.stride == 0)
			return named(word_bit | WORD_KEYS);
		return entry_step(python, &entries, (slot - entries.first_key) / entries.stride,
				  are_attributes);
	case HC_PY_ROLE_VALUES: // only attributes share their keys
		return hc_python_read_values_of(python, block, &owner, &entries)
			       ? entry_step(python, &entries, (slot - entries.values) / 8, true)
			       : unknown;
	case HC_PY_ROLE_LIST_ITEMS:
		return item(hc_python_field(python, &owner, HC_PY_LIST_ITEMS), slot);
	default:
		return any_item;
	}
}

// The free variables are a function's last.
static struct hc_script_step closure_step(const struct hc_python *python, hc_id id,
					  const struct hc_python_object *tuple, uint64_t index)
{
	struct hc_python_object function;

	if (!hc_python_owner_of(python, id, &function) || function.type->kind != HC_PY_FUNCTION)
		return unknown;
	uint64_t code = hc_python_field(python, &function, python->layout->function_code);
	uint64_t first =
		hc_python_count_locals(python, code) - hc_python_field(python, tuple, HC_PY_LENGTH);
	return named_by_str(hc_python_local_name(python, code, first + index));
}

static struct hc_script_step frame_step(const struct hc_python *python,
					const struct hc_python_object *object, uint64_t slot)
{
	uint64_t address = hc_python_frame_within(python, object);
	struct hc_python_frame frame;

	if (!address || !hc_python_read_frame(python, address, &frame))
		return unknown;
	if (slot == address + python->layout->frame.code)
		return named(word_bit | WORD_CODE);
	if (slot < frame.locals)
		return unknown;
	uint64_t name = hc_python_local_name(python, frame.code, (slot - frame.locals) / 8);
	return name ? named_by_str(name) : any_item;
}

static struct hc_script_step step_by_kind(const struct hc_python *python, hc_id id,
					  const struct hc_python_object *object, uint64_t slot)
{
	const struct hc_python_layout *layout = python->layout;
	uint64_t fields = object->address + python->extra, field = slot - fields;
	bool is_in_base = slot - object->address < object->type->kind_size;

	switch (object->type->kind) {
	case HC_PY_TUPLE:
		if (python->roles[id] == HC_PY_ROLE_CLOSURE)
			return closure_step(python, id, object, (field - layout->tuple_items) / 8);
		return item(fields + layout->tuple_items, slot);
	case HC_PY_SET:
		return !is_in_base ? unknown : field == HC_PY_SET_TABLE ? hidden : any_item;
	case HC_PY_LIST:
	case HC_PY_DICT:
	case HC_PY_STR:
	case HC_PY_BYTEARRAY:
	case HC_PY_DEQUE:
		return is_in_base ? hidden : unknown;
	case HC_PY_CELL:
		return named(word_bit | WORD_CELL);
	case HC_PY_WEAKREF:
		return is_in_base ? named(word_bit | WORD_CALLBACK) : unknown;
	case HC_PY_FUNCTION:
		if (field == layout->function_code)
			return named(word_bit | WORD_CODE);
		return field == layout->function_closure - 16U ? named(word_bit | WORD_DEFAULTS)
							       : unknown;
	case HC_PY_FRAME:
	case HC_PY_GENERATOR:
		return frame_step(python, object, slot);
	default:
		return unknown;
	}
}

struct hc_script_step hc_python_step(const void *state, const struct hc_allocation *block,
				     uint64_t slot)
{
	const struct hc_python *python = state;
	struct hc_python_entries entries;
	struct hc_python_object object;

	if (!hc_python_object_in(python, block, &object))
		return block->bytes && hc_python_is_buffer(python, block->id)
			       ? buffer_step(python, block, slot)
			       : unknown;
	const struct hc_python_type *type = object.type;
	if (slot == object.address + python->extra + HC_PY_TYPE)
		return named(word_bit | WORD_CLASS);
	if (slot < object.address || slot == hc_python_dict_slot(python, &object))
		return hidden;
	if (type->flags & HC_PY_INLINE_VALUES && slot > object.address + type->basic_size)
		return hc_python_read_values(python, &object, &entries)
			       ? entry_step(python, &entries, (slot - entries.values) / 8, true)
			       : unknown;
	if (type->kind == HC_PY_GENERATOR && python->minor <= 10 &&
	    slot == object.address + HC_PY_HEADER)
		return hidden; // to its frame
	for (uint32_t i = 0; i < type->member_count; i++) {
		const struct hc_python_member *member =
			&python->members.items[type->first_member + i];
		if (object.address + member->offset == slot && member->name < c_string_bit)
			return named(c_string_bit | member->name);
	}
	return step_by_kind(python, block->id, &object, slot);
}

void hc_python_write_name(const void *state, struct hc_binaries *binaries, uint64_t number,
			  struct hc_text *out)
{
	enum {
		LONGEST = 100
	};

	if (number & word_bit) {
		hc_text_add(out, words[number - word_bit]);
	} else if (number & c_string_bit) {
		HC_FREE char *name = hc_binaries_string(binaries, number - c_string_bit, LONGEST);
		hc_text_add(out, name ?: "(a field)");
	} else if (!hc_python_write_text(state, number, LONGEST, out)) {
		hc_text_add(out, "(a variable)");
	}
}
