// A stripped interpreter exports few of its variables, and cores leave out its constants. So each
// table is known by what it holds. The layout is right if all of these agree: the table of symbols
// spells "+" where it must, the main thread and the VM point at each other, a class is named Object
// and is its own constant of that name, compiled code is linked as it must be, and RUBY_VERSION,
// where the core has its text, is the layout's release.
#include "runtime/ruby/interpreter.h"

#include "runtime/ruby/frames.h"
#include "runtime/ruby/objects.h"

#include <stdio.h>

enum {
	VM_HEAD = 512, // holds the main thread, and in 3.2 the shapes
	MOST_SHAPES = 1 << 20,
	BUILT_IN_NAMES = 8192,
};

static struct hc_words words_of(const struct hc_ruby *ruby, struct hc_range range)
{
	return (struct hc_words){.mem = ruby->mem, .rest = range};
}

static bool is_named(const struct hc_ruby *ruby, uint64_t serial, const char *text)
{
	return hc_ruby_string_is(hc_ruby_string(ruby, hc_ruby_name(ruby, serial)), text);
}

static bool find_symbols(struct hc_ruby *ruby)
{
	for (struct hc_words words = words_of(ruby, ruby->variables); hc_words_next(&words);) {
		ruby->symbols = words.value;
		if (hc_ruby_type_of(ruby, words.value) == HC_RUBY_ARRAY && is_named(ruby, '+', "+"))
			return true;
	}
	return false;
}

static uint64_t serial_of(const struct hc_ruby *ruby, const char *text)
{
	for (uint64_t serial = 1; serial < BUILT_IN_NAMES; serial++)
		if (is_named(ruby, serial, text))
			return serial;
	return 0;
}

static bool is_vm(struct hc_ruby *ruby, uint64_t vm)
{
	if (vm % 8 || !hc_range_has(ruby->bounds, hc_mem_peek(ruby->mem, vm)))
		return false;
	for (struct hc_words words = words_of(ruby, (struct hc_range){vm, vm + VM_HEAD});
	     hc_words_next(&words);) {
		uint64_t context = hc_ruby_thread_context(ruby, words.value);
		if (!context || hc_mem_peek(ruby->mem, words.value + ruby->layout->thread.vm) != vm)
			continue;
		ruby->vm = vm;
		ruby->main_context = context;
		ruby->context_in_fiber =
			context - hc_mem_peek(ruby->mem, context + ruby->layout->context.fiber);
		return true;
	}
	return false;
}

static bool find_vm(struct hc_ruby *ruby)
{
	for (struct hc_words words = words_of(ruby, ruby->variables); hc_words_next(&words);)
		if (is_vm(ruby, words.value))
			return true;
	return false;
}

// all shapes | the root, which is the first | [in 4.0: capacities] | count
static bool is_shape_tree(struct hc_ruby *ruby, uint64_t tree)
{
	const struct hc_mem *mem = ruby->mem;
	uint64_t list = hc_mem_peek(mem, tree);

	if (!list || list % 8 || hc_mem_peek(mem, tree + 8) != list ||
	    hc_mem_peek32(mem, list + ruby->layout->shape.parent) != UINT32_MAX)
		return false;
	uint64_t count = hc_mem_peek32(mem, tree + (hc_ruby_is_since(ruby, 40) ? 24 : 16));
	if (count < 2 || count > MOST_SHAPES)
		return false;
	ruby->shapes = hc_mem_view(mem, list, count * ruby->layout->shape.size);
	ruby->shape_count = ruby->shapes ? count : 0;
	return ruby->shapes;
}

static bool find_shapes(struct hc_ruby *ruby)
{
	ruby->shape_count = 0;
	if (!ruby->layout->shape.size)
		return true;
	struct hc_range place = hc_ruby_is_since(ruby, 33)
					? ruby->variables
					: (struct hc_range){ruby->vm, ruby->vm + VM_HEAD};
	for (struct hc_words words = words_of(ruby, place); hc_words_next(&words);)
		if (is_shape_tree(ruby, words.address) || is_shape_tree(ruby, words.value))
			return true;
	return false;
}

static uint64_t find_constant(const struct hc_ruby *ruby, const struct hc_ruby_object *class,
			      const char *name)
{
	struct hc_ruby_rows constants = hc_ruby_id_table(
		ruby, hc_ruby_class_word(ruby, class, ruby->layout->class.constants));
	struct hc_ruby_row row;

	HC_RUBY_EACH_ROW(row, ruby, &constants)
		if (is_named(ruby, row.key, name))
			return hc_mem_peek(ruby->mem, row.value + 8);
	return 0;
}

static bool has_release(const struct hc_ruby *ruby, const struct hc_ruby_object *object_class)
{
	struct hc_ruby_string version =
		hc_ruby_string(ruby, find_constant(ruby, object_class, "RUBY_VERSION"));
	char expected[32];
	size_t length = snprintf(expected, sizeof(expected), "%u.%u.", ruby->layout->release / 10,
				 ruby->layout->release % 10);

	// Where the text is a literal of C's, the rest of the evidence must do.
	return version.length > length &&
	       (!version.chars || !memcmp(version.chars, expected, length));
}

static bool find_object_class(struct hc_ruby *ruby)
{
	for (struct hc_words words = words_of(ruby, ruby->variables); hc_words_next(&words);) {
		struct hc_ruby_object class = hc_ruby_object(ruby, words.value);
		if (class.type != HC_RUBY_CLASS ||
		    !hc_ruby_string_is(hc_ruby_string(ruby, hc_ruby_class_name(ruby, &class)),
				       "Object") ||
		    find_constant(ruby, &class, "Object") != class.address)
			continue;
		ruby->object_class = class.address;
		return has_release(ruby, &class);
	}
	return false;
}

// Each instruction sequence has a label, and points at that of its method.
static bool code_fits(const struct hc_ruby *ruby)
{
	enum {
		SAMPLE = 200
	};
	unsigned seen = 0, fitting = 0;

	HC_EACH(page, &ruby->pages) {
		for (size_t i = 0; i < page->count && seen < SAMPLE; i++) {
			struct hc_ruby_object iseq = hc_ruby_page_slot(page, i);
			if (iseq.type != HC_RUBY_ISEQ)
				continue;
			uint64_t body = hc_ruby_word(&iseq, 16),
				 label = hc_mem_peek(ruby->mem, body + 80),
				 method = hc_mem_peek(ruby->mem,
						      body + ruby->layout->iseq.catch_table + 16);
			seen++;
			fitting += hc_ruby_type_of(ruby, label) == HC_RUBY_STRING &&
				   hc_ruby_type_of(ruby, method) == HC_RUBY_ISEQ;
		}
	}
	// Dead ones may point at anything.
	return fitting > seen / 8;
}

bool hc_ruby_find_interpreter(struct hc_ruby *ruby, const struct hc_module *module)
{
	ruby->variables = module->data;
	if (!find_symbols(ruby) || !find_vm(ruby) || !find_shapes(ruby))
		return false;
	ruby->members_serial = serial_of(ruby, "__members__");
	if (!ruby->layout->class.name) {
		ruby->classpath_serial = serial_of(ruby, "__classpath__");
		ruby->attached_serial = serial_of(ruby, "__attached__");
	}
	return find_object_class(ruby) && code_fits(ruby);
}
