#include "runtime/ruby/inspect.h"

#include "runtime/ruby/frames.h"
#include "runtime/ruby/names.h"

#include <inttypes.h>

static void write_string(const struct hc_ruby *ruby, struct hc_binaries *binaries, uint64_t value,
			 struct hc_text *out)
{
	char shown[48] = {0};
	struct hc_ruby_string string = hc_ruby_string(ruby, value);
	size_t length = HC_MIN(string.length, sizeof(shown) - 8);

	if (length && !hc_binaries_read(binaries, string.address, shown, length)) {
		hc_text_printf(out, "#<String 0x%" PRIx64 ">", value);
		return;
	}
	hc_text_add(out, "\"");
	for (size_t at = 0, size; at < length; at += size ?: 1) {
		size = shown[at] ? hc_printable_length(shown + at) : 0;
		if (shown[at] == '"' || shown[at] == '\\')
			hc_text_add(out, "\\");
		if (size)
			hc_text_append(out, shown + at, size);
		else
			hc_text_printf(out, "\\x%02X", (uint8_t)shown[at]);
	}
	hc_text_add(out, length < string.length ? "...\"" : "\"");
}

static void write_float(uint64_t bits, struct hc_text *out)
{
	double number;
	size_t start = out->length;

	memcpy(&number, &bits, sizeof(number));
	hc_text_printf(out, "%.15g", number);
	if (!strpbrk(out->chars + start, ".en"))
		hc_text_add(out, ".0");
}

// A Float of usual size is rotated by three bits, and loses two of its exponent to the tag.
static uint64_t unpack_float(uint64_t value)
{
	const uint64_t zero = 0x8000000000000002;
	uint64_t restored = (2 - (value >> 63)) | (value & ~3ULL);

	return value == zero ? 0 : restored >> 3 | restored << 61;
}

// False for what has no literal.
static bool write_literal(const struct hc_ruby *ruby, struct hc_binaries *binaries, uint64_t value,
			  struct hc_text *out)
{
	enum {
		FALSE_VALUE = 0,
		TRUE_VALUE = 0x14
	};
	struct hc_ruby_object object = hc_ruby_object(ruby, value);
	uint64_t symbol = hc_ruby_symbol_name(ruby, value);

	if (value & 1) {
		hc_text_printf(out, "%" PRId64, (int64_t)value >> 1);
	} else if (value & 2 || object.type == HC_RUBY_FLOAT) {
		write_float(object.type ? hc_ruby_word(&object, 16) : unpack_float(value), out);
	} else if (value == FALSE_VALUE || value == TRUE_VALUE) {
		hc_text_add(out, value ? "true" : "false");
	} else if (value == ruby->layout->nil) {
		hc_text_add(out, "nil");
	} else if (symbol) {
		hc_text_add(out, ":");
		hc_ruby_write_text(ruby, binaries, symbol, out);
	} else if (object.type == HC_RUBY_STRING) {
		write_string(ruby, binaries, value, out);
	} else if (hc_ruby_is_module(object.type)) {
		hc_ruby_write_module(ruby, binaries, &object, out);
	} else {
		return false;
	}
	return true;
}

void hc_ruby_write_value(const void *state, struct hc_binaries *binaries, uint64_t value,
			 struct hc_text *out)
{
	struct hc_ruby_object object = hc_ruby_object(state, value);

	if (write_literal(state, binaries, value, out))
		return;
	hc_text_add(out, "#<");
	if (object.type)
		hc_ruby_write_class(state, binaries, hc_ruby_class_number(state, &object), out);
	hc_text_printf(out, "%s0x%" PRIx64 ">", object.type ? " " : "", value);
}

bool hc_ruby_count_entries(const void *state, const struct hc_allocation *allocation, uint64_t *out)
{
	struct hc_ruby_object object = hc_ruby_object(state, allocation->address);
	struct hc_ruby_rows rows = hc_ruby_items(state, &object);

	*out = rows.filled;
	return rows.kind && object.type != HC_RUBY_STRUCT;
}

struct describer {
	const struct hc_ruby *ruby;
	struct hc_binaries *binaries;
	struct hc_script_description *out;
	struct hc_text name;
};

// False, with the attribute counted as omitted, where there are enough.
static bool has_room(struct describer *describer)
{
	bool is_full = describer->out->attributes.count == HC_MOST_SCRIPT_ATTRIBUTES;

	describer->out->omitted += is_full;
	return !is_full;
}

// Uses up `name`.
static void add_attribute(struct describer *describer, uint64_t value)
{
	struct hc_text text = {0};

	hc_ruby_write_value(describer->ruby, describer->binaries, value, &text);
	HC_PUSH(&describer->out->attributes, {hc_text_take(&describer->name), hc_text_take(&text)});
}

static bool write_name(struct describer *describer, uint64_t string)
{
	return hc_ruby_write_text(describer->ruby, describer->binaries, string, &describer->name);
}

static void describe_variables(struct describer *describer, const struct hc_ruby_object *object)
{
	const struct hc_ruby *ruby = describer->ruby;
	struct hc_ruby_variables variables = hc_ruby_variables(ruby, object);
	struct hc_ruby_row row;

	HC_RUBY_EACH_ROW(row, ruby, &variables.rows)
		if (row.value != ruby->layout->undefined && has_room(describer) &&
		    write_name(describer,
			       hc_ruby_name(ruby, hc_ruby_variable_serial(ruby, &variables, &row))))
			add_attribute(describer, row.value);
}

static void describe_items(struct describer *describer, const struct hc_ruby_object *object)
{
	const struct hc_ruby *ruby = describer->ruby;
	struct hc_ruby_rows rows = hc_ruby_items(ruby, object);
	struct hc_ruby_row row;

	HC_RUBY_EACH_ROW(row, ruby, &rows) {
		if (!has_room(describer))
			continue;
		if (object->type != HC_RUBY_STRUCT ||
		    !write_name(describer, hc_ruby_member_name(ruby, object, row.key))) {
			hc_text_add(&describer->name, "[");
			hc_ruby_write_value(ruby, describer->binaries,
					    object->type == HC_RUBY_HASH ? row.key
									 : 2 * row.key + 1,
					    &describer->name);
			hc_text_add(&describer->name, "]");
		}
		add_attribute(describer, row.value);
	}
}

static void describe_environment(struct describer *describer,
				 const struct hc_ruby_object *environment)
{
	const struct hc_ruby *ruby = describer->ruby;
	struct hc_ruby_locals locals =
		hc_ruby_locals(ruby, hc_ruby_word(environment, 8), hc_ruby_word(environment, 16));
	struct hc_ruby_row row;

	HC_RUBY_EACH_ROW(row, ruby, &locals.values)
		if (has_room(describer) &&
		    write_name(describer, hc_ruby_local_name(ruby, &locals, row.key)))
			add_attribute(describer, row.value);
}

void hc_ruby_describe(const void *state, struct hc_binaries *binaries,
		      const struct hc_allocation *allocation, struct hc_script_description *out)
{
	const struct hc_ruby *ruby = state;
	struct describer describer = {.ruby = ruby, .binaries = binaries, .out = out};
	struct hc_ruby_object object = hc_ruby_object(ruby, allocation->address);
	uint64_t body = hc_ruby_iseq_body(ruby, object.address),
		 data = hc_ruby_data(ruby, &object).address;

	if (!object.type)
		return;
	if (body)
		hc_ruby_write_text(ruby, binaries, hc_mem_peek(ruby->mem, body + 80), &out->value);
	else
		write_literal(ruby, binaries, object.address, &out->value);
	describe_variables(&describer, &object);
	describe_items(&describer, &object);
	if (data)
		object = hc_ruby_environment(ruby, hc_mem_peek(ruby->mem, data + 8));
	if (object.type == HC_RUBY_ENVIRONMENT)
		describe_environment(&describer, &object);
	free(describer.name.chars);
}

static char *copy_text(const struct hc_ruby *ruby, struct hc_binaries *binaries, uint64_t string)
{
	struct hc_text text = {0};

	hc_ruby_write_text(ruby, binaries, string, &text);
	return text.chars;
}

void hc_ruby_list_stacks(const void *state, struct hc_binaries *binaries, hc_script_stacks *out)
{
	const struct hc_ruby *ruby = state;

	HC_EACH(thread, &ruby->threads) {
		struct hc_ruby_stack stack = hc_ruby_stack(ruby, thread->context);
		struct hc_script_stack listed = {.thread = thread->native};
		struct hc_ruby_frame frame;
		for (size_t i = 0; hc_ruby_frame(ruby, &stack, i, &frame); i++) {
			// The outermost frame only marks the end.
			if (frame.address + ruby->layout->context.frame_size == stack.frames.end)
				break;
			char *label = copy_text(ruby, binaries, hc_ruby_frame_label(ruby, &frame));
			if (label)
				HC_PUSH(&listed.frames,
					{label,
					 copy_text(ruby, binaries,
						   hc_ruby_iseq_file(ruby, frame.iseq)),
					 hc_ruby_frame_line(ruby, &frame)});
		}
		if (listed.frames.count)
			HC_PUSH(out, listed);
	}
}
