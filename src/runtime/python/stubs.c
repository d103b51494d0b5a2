#include "runtime/python/stubs.h"

#include "runtime/python/read.h"

static bool has_no_instructions(const struct hc_python *python, const struct hc_python_object *code)
{
	enum {
		OLD_BYTECODE = 48 // up to 3.10, a bytes object
	};

	if (python->minor <= 10)
		return !hc_python_peek(python, hc_python_field(python, code, OLD_BYTECODE),
				       HC_PY_LENGTH);
	return !hc_python_field(python, code, HC_PY_LENGTH) ||
	       !(uint16_t)(hc_python_field(python, code, python->layout->code.bytecode - 6) >> 48);
}

// Names are interned, so their addresses tell.
static uint64_t hash_items(const struct hc_python *python, uint64_t tuple)
{
	enum {
		MOST_HASHED = 64
	};
	uint64_t length = hc_python_peek(python, tuple, HC_PY_LENGTH), hash = length;

	for (uint64_t i = 0; i < HC_MIN(length, MOST_HASHED); i++)
		hash = hc_hash_mix(hash, hc_python_tuple_item(python, tuple, i));
	return hash;
}

static void list_static_strings(struct hc_python *python)
{
	HC_EACH(module, &python->process->core->modules) {
		struct hc_words words = {python->mem, .rest = module->data};
		while (module != python->module && hc_words_next(&words)) {
			hc_id id = hc_heap_find(python->heap, words.value);
			if (id != HC_NO_ID && python->type_of[id] &&
			    python->types.items[python->type_of[id] - 1].kind == HC_PY_STR)
				hc_map_at(&python->static_strings, words.value);
		}
	}
}

// If such a tuple were lost again and again, its string's count would show it.
static bool is_constant_message(const struct hc_python *python,
				const struct hc_python_object *tuple)
{
	enum {
		MOST_HOLDERS = 3
	};
	uint64_t item = hc_python_tuple_item(python, tuple->address, 0), count;
	struct hc_python_object text;

	return hc_python_field(python, tuple, HC_PY_LENGTH) == 1 &&
	       hc_map_find(&python->static_strings, item) &&
	       hc_python_object_at(python, item, &text) &&
	       text.size >= HC_PY_HEADER + python->extra &&
	       hc_python_read_count(python, text.bytes, &count) == HC_PY_PLAIN_COUNT &&
	       count <= MOST_HOLDERS;
}

void hc_python_list_stubs(struct hc_python *python)
{
	struct hc_python_object code;

	for (size_t id = 0; id < python->heap->count; id++) {
		if (!python->type_of[id] ||
		    python->types.items[python->type_of[id] - 1].kind != HC_PY_CODE)
			continue;
		struct hc_allocation block = hc_heap_get(python->heap, id);
		if (hc_python_object_in(python, &block, &code) &&
		    has_no_instructions(python, &code))
			hc_map_at(&python->stub_names,
				  hash_items(python, hc_python_field(python, &code,
								     python->layout->code.names)));
	}
	if (python->stub_names.count)
		list_static_strings(python);
}

bool hc_python_is_stub(const struct hc_python *python, const struct hc_python_object *object)
{
	if (object->type->kind == HC_PY_CODE)
		return has_no_instructions(python, object);
	return object->type->kind == HC_PY_TUPLE && python->stub_names.count &&
	       (hc_map_find(&python->stub_names, hash_items(python, object->address)) ||
		is_constant_message(python, object));
}
