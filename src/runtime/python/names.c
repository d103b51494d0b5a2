#include "runtime/python/names.h"

#include "runtime/python/frames.h"
#include "runtime/python/read.h"

enum {
	LONGEST_NAME = 200
};

static void write_heap_type(const struct hc_python *python, const struct hc_python_type *type,
			    struct hc_text *out)
{
	uint64_t module = hc_python_look_up(python, type->dict, "__module__");
	HC_AUTO_TEXT name = {0};
	HC_AUTO_TEXT qualified = {0};

	if (!hc_python_text_is(python, module, "builtins") &&
	    hc_python_write_text(python, module, LONGEST_NAME, out))
		hc_text_add(out, ".");
	hc_python_write_text(python,
			     hc_python_peek(python, type->address, python->layout->heap_type_name),
			     LONGEST_NAME, &name);
	hc_python_write_text(
		python, hc_python_peek(python, type->address, python->layout->heap_type_name + 16),
		LONGEST_NAME, &qualified);
	// A class that was renamed keeps its old qualified name.
	bool agree = hc_ends_with(hc_text_get(&qualified), hc_text_get(&name));
	hc_text_add(out, !name.length ? "(a class)" : hc_text_get(agree ? &qualified : &name));
}

static bool write_key_of(const struct hc_python *python, uint64_t dict, uint64_t value,
			 struct hc_text *out)
{
	struct hc_python_entries entries;

	hc_python_read_dict(python, dict, &entries);
	for (uint64_t i = 0; i < entries.count; i++)
		if (hc_python_value(python, &entries, i) == value)
			return hc_python_write_text(python, hc_python_key(&entries, i),
						    LONGEST_NAME, out);
	return false;
}

// Without the binaries, a static type goes by the name that the first module has for it.
static bool write_as_global(const struct hc_python *python, uint64_t type, struct hc_text *out)
{
	uint64_t interpreter = python->interpreters.count ? HC_LAST(&python->interpreters) : 0;
	const struct hc_python_layout *layout = python->layout;
	struct hc_python_entries modules;
	HC_AUTO_TEXT name = {0};

	if (write_key_of(python,
			 hc_mem_peek(python->mem, interpreter + layout->interpreter.builtins), type,
			 out))
		return true;
	hc_python_read_dict(python,
			    hc_mem_peek(python->mem, interpreter + layout->interpreter.modules),
			    &modules);
	for (uint64_t i = 0; i < modules.count; i++) {
		uint64_t module = hc_python_value(python, &modules, i);
		if (hc_python_kind_at(python, module) != HC_PY_MODULE ||
		    !write_key_of(python, hc_python_peek(python, module, HC_PY_MODULE_DICT), type,
				  &name))
			continue;
		hc_python_write_text(python, hc_python_key(&modules, i), LONGEST_NAME, out);
		hc_text_printf(out, ".%s", hc_text_get(&name));
		return true;
	}
	return false;
}

void hc_python_write_type(const struct hc_python *python, struct hc_binaries *binaries,
			  const struct hc_python_type *type, struct hc_text *out)
{
	static const char *const kinds[HC_PY_GENERATOR + 1] = {[HC_PY_MODULE] = "module",
							       [HC_PY_FUNCTION] = "function",
							       [HC_PY_CODE] = "code",
							       [HC_PY_CELL] = "cell",
							       [HC_PY_FRAME] = "frame"};

	if (type->flags & HC_PY_HEAP_TYPE) {
		write_heap_type(python, type, out);
		return;
	}
	uint64_t address = hc_python_peek(python, type->address, HC_PY_TYPE_NAME);
	HC_FREE char *name = binaries ? hc_binaries_string(binaries, address, LONGEST_NAME) : NULL;
	if (name || (type->is_builtin && kinds[type->kind]))
		hc_text_add(out, name ?: kinds[type->kind]);
	else if (!write_as_global(python, type->address, out))
		hc_text_add(out, type->kind == HC_PY_GENERATOR ? "generator or coroutine"
							       : "object of a type in C");
}

// The numbers of roles come first, then those of types. A plain __dict__ goes by its role, which
// makes it a part of its object.
uint64_t hc_python_class_of(const void *state, const struct hc_allocation *block)
{
	const struct hc_python *python = state;
	uint32_t type = python->type_of[block->id];
	uint8_t role = python->roles[block->id];

	if (!type || role >= HC_PY_ROLE_KEYS ||
	    (role == HC_PY_ROLE_ATTRIBUTES && python->types.items[type - 1].is_builtin &&
	     python->types.items[type - 1].basic_size == python->types.items[type - 1].kind_size))
		return role;
	return HC_PY_ROLES + type - 1ULL;
}

enum hc_script_class_kind hc_python_write_class(const void *state, struct hc_binaries *binaries,
						uint64_t number, struct hc_text *out)
{
	static const char *const roles[HC_PY_ROLES] = {
		[HC_PY_ROLE_DEAD] = "dead object, kept for reuse",
		[HC_PY_ROLE_ATTRIBUTES] = "dict",
		[HC_PY_ROLE_KEYS] = "dict keys",
		[HC_PY_ROLE_VALUES] = "attribute values",
		[HC_PY_ROLE_LIST_ITEMS] = "list items",
		[HC_PY_ROLE_SET_TABLE] = "set table",
		[HC_PY_ROLE_DEQUE_BLOCK] = "deque block",
		[HC_PY_ROLE_SPARE_BLOCK] = "deque block",
		[HC_PY_ROLE_TEXT] = "str buffer",
		[HC_PY_ROLE_BYTES] = "bytearray buffer",
		[HC_PY_ROLE_INTERPRETER] = "interpreter state"};
	const struct hc_python *python = state;

	if (number >= HC_PY_ROLES) {
		hc_python_write_type(python, binaries, &python->types.items[number - HC_PY_ROLES],
				     out);
		return HC_SCRIPT_OBJECT;
	}
	hc_text_add(out, roles[number]);
	return number == HC_PY_ROLE_DEAD || number == HC_PY_ROLE_INTERPRETER ? HC_SCRIPT_STATE
									     : HC_SCRIPT_BUFFER;
}

bool hc_python_length(const struct hc_python *python, const struct hc_python_object *object,
		      uint64_t *out)
{
	enum hc_python_kind kind = object->type->kind;

	*out = hc_python_field(python, object, kind == HC_PY_SET ? HC_PY_SET_USED : HC_PY_LENGTH);
	return (kind == HC_PY_SET || kind == HC_PY_LIST || kind == HC_PY_TUPLE ||
		kind == HC_PY_DICT || kind == HC_PY_DEQUE) &&
	       !(*out >> 40);
}

bool hc_python_count_entries(const void *state, const struct hc_allocation *block, uint64_t *out)
{
	struct hc_python_object object;

	return hc_python_object_in(state, block, &object) && hc_python_length(state, &object, out);
}

uint64_t hc_python_code_of(const struct hc_python *python, const struct hc_python_object *object)
{
	enum {
		GENERATOR_CODE = 32 // up to 3.9; 3.10 has one field less before it
	};
	enum hc_python_kind kind = object->type->kind;
	uint64_t address = hc_python_frame_within(python, object);
	struct hc_python_frame frame;

	if (kind == HC_PY_CODE)
		return object->address;
	if (kind == HC_PY_FUNCTION)
		return hc_python_field(python, object, python->layout->function_code);
	if (kind == HC_PY_GENERATOR && python->minor <= 10)
		return hc_python_field(python, object,
				       GENERATOR_CODE - (python->minor == 10 ? 8 : 0));
	return address && hc_python_read_frame(python, address, &frame) ? frame.code : 0;
}

void hc_python_write_remark(const void *state, struct hc_binaries *binaries,
			    const struct hc_allocation *block, struct hc_text *out)
{
	const struct hc_python *python = state;
	struct hc_python_object object;
	HC_AUTO_TEXT name = {0};
	HC_AUTO_TEXT file = {0};

	(void)binaries;
	uint64_t code = hc_python_object_in(python, block, &object)
				? hc_python_code_of(python, &object)
				: 0;
	if (code &&
	    hc_python_write_text(python, hc_python_peek(python, code, python->layout->code.name),
				 LONGEST_NAME, &name) &&
	    hc_python_write_text(python, hc_python_peek(python, code, python->layout->code.file),
				 HC_PAGE, &file))
		hc_text_printf(out, "%s in %s", hc_text_get(&name),
			       hc_base_name(hc_text_get(&file)));
}

static char *copy_text(const struct hc_python *python, uint64_t code, unsigned field)
{
	struct hc_text text = {0};

	if (!hc_python_write_text(python, hc_python_peek(python, code, field), HC_PAGE, &text) ||
	    !text.length)
		hc_text_add(&text, "?");
	return hc_text_take(&text);
}

void hc_python_list_stacks(const void *state, struct hc_binaries *binaries, hc_script_stacks *out)
{
	const struct hc_python *python = state;
	HC_FREE_VEC hc_python_frames frames = {0};

	(void)binaries;
	for (size_t i = python->threads.count; i--;) { // the oldest is last
		struct hc_script_stack stack = {
			.thread = hc_python_thread_of(python, python->threads.items[i])};
		frames.count = 0;
		hc_python_list_frames(python, python->threads.items[i], &frames);
		HC_EACH(frame, &frames)
			HC_PUSH(&stack.frames,
				{copy_text(python, frame->code, python->layout->code.name),
				 copy_text(python, frame->code, python->layout->code.file),
				 hc_python_line_of(python, frame)});
		if (frames.count)
			HC_PUSH(out, stack);
	}
}
