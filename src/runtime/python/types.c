// The names of static types are constants, which cores leave out. So the built-in types are known
// by their flags, or by an attribute that only they have.
#include "runtime/python/types.h"

#include "runtime/python/discover.h"
#include "runtime/python/read.h"

#include <heapcore/util/work.h>

enum {
	DEEPEST = 64, // bases above a type
	LARGEST_INSTANCE = 1 << 24
};

static bool is_metatype(const struct hc_python *python, uint64_t type)
{
	for (int depth = 0; depth < 8 && type != python->type_of_types; depth++) {
		if (!(hc_python_peek(python, type, HC_PY_TYPE_FLAGS) >> HC_PY_TYPE_BIT & 1))
			return false;
		type = hc_python_peek(python, type, HC_PY_TYPE);
	}
	return type == python->type_of_types;
}

// `type` has the bytes for it, and no type of its own yet.
static bool is_type(const struct hc_python *python, const struct hc_python_object *type)
{
	uint64_t flags = hc_python_field(python, type, HC_PY_TYPE_FLAGS), count;

	return flags & HC_PY_READY && !(flags >> 32) &&
	       hc_python_field(python, type, HC_PY_TYPE_BASIC_SIZE) - HC_PY_HEADER <
		       LARGEST_INSTANCE &&
	       hc_python_field(python, type, HC_PY_TYPE_ITEM_SIZE) < LARGEST_INSTANCE &&
	       is_metatype(python, hc_python_field(python, type, HC_PY_TYPE)) &&
	       hc_python_read_count(python, type->bytes, &count) != HC_PY_NO_COUNT && count;
}

static void add_type(struct hc_python *python, uint64_t address)
{
	uint64_t *number = hc_map_at(&python->type_numbers, address);
	uint64_t flags = hc_python_peek(python, address, HC_PY_TYPE_FLAGS);

	if (*number)
		return;
	// Earlier releases gave these bits other meanings.
	flags &= ~(uint64_t)((python->minor < 11 ? HC_PY_MANAGED_DICT : 0) |
			     (python->minor < 12 ? HC_PY_MANAGED_WEAK_LIST : 0) |
			     (python->minor < 13 ? HC_PY_INLINE_VALUES : 0));
	struct hc_python_type type = {
		.address = address,
		.flags = flags,
		.dict = hc_python_peek(python, address, HC_PY_TYPE_DICT),
		.basic_size = hc_python_peek(python, address, HC_PY_TYPE_BASIC_SIZE),
		.item_size = hc_python_peek(python, address, HC_PY_TYPE_ITEM_SIZE),
		.dict_offset = (int32_t)hc_python_peek(python, address, HC_PY_TYPE_DICT_OFFSET),
		.weak_list_offset = (int32_t)hc_python_peek(python, address, HC_PY_TYPE_WEAK_LIST),
		.prefix = (flags & HC_PY_COLLECTED && !python->extra ? 16 : 0) +
			  (flags & (HC_PY_MANAGED_DICT | HC_PY_MANAGED_WEAK_LIST) ? 16 : 0)};
	if (flags & HC_PY_HEAP_TYPE)
		type.shared_keys =
			hc_python_peek(python, address, python->layout->heap_type_name + 24);
	else
		type.is_builtin =
			hc_range_has(python->module->range,
				     hc_python_peek(python, address, HC_PY_TYPE_DEALLOC)) &&
			(hc_range_has(python->module->range, address) ||
			 hc_range_has(python->module->range,
				      hc_python_peek(python, address, HC_PY_TYPE_NAME)));
	HC_PUSH(&python->types, type);
	*number = python->types.count;
}

static void find_static_types(struct hc_python *python)
{
	const struct hc_core *core = python->process->core;

	HC_EACH(module, &core->modules) {
		// The interpreter builds some types of its own in .bss.
		struct hc_range data = hc_python_static_data(core, module);
		if (module == python->module)
			data.end = module->data.end;
		HC_EACH_SPAN(span, python->mem, data) {
			uint64_t size = hc_range_size(span.range);
			for (uint64_t at = -span.range.start % 8; at + HC_PY_TYPE_SIZE <= size;
			     at += 8)
				if (is_type(python,
					    &(struct hc_python_object){.bytes = span.bytes + at,
								       .size = size - at}))
					add_type(python, span.range.start + at);
		}
	}
}

struct type_search {
	const struct hc_python *python;
	hc_u64s found[HC_MAX_THREADS];
};

static void search_block(struct type_search *search, const struct hc_allocation *block,
			 unsigned worker)
{
	if (!block->bytes || block->size < HC_PY_TYPE_SIZE)
		return;
	// Some extensions take a type's memory straight from malloc, without the usual prefix.
	for (unsigned padding = hc_python_padding(search->python, block), at = padding;
	     at <= padding + 32; at += 16)
		if (is_type(search->python, &(struct hc_python_object){.bytes = block->bytes + at,
								       .size = block->size - at}))
			HC_PUSH(&search->found[worker], block->address + at);
}

static void search_ids(void *context, size_t from, size_t to, unsigned worker)
{
	struct type_search *search = context;
	const struct hc_heap *heap = search->python->heap;

	for (size_t end; from < to; from = end) {
		const struct hc_region *region = hc_heap_get(heap, from).region;
		end = HC_MIN(to, region->first_id + region->count);
		if (!region->stride || region->stride >= HC_PY_TYPE_SIZE)
			HC_EACH_ALLOCATION(block, heap, heap->used, from, end)
				search_block(search, &block, worker);
	}
}

static void find_heap_types(struct hc_python *python)
{
	struct type_search search = {.python = python};
	HC_FREE_VEC hc_u64s all = {0};

	hc_heap_parallel(python->heap, "finding Python's classes", search_ids, &search);
	for (size_t i = 0; i < HC_MAX_THREADS; i++) {
		HC_EACH(address, &search.found[i])
			HC_PUSH(&all, *address);
		free(search.found[i].items);
	}
	HC_SORT(&all, hc_compare_u64);
	HC_EACH(address, &all)
		add_type(python, *address);
}

static struct hc_python_type *type_to_change(struct hc_python *python, uint64_t address)
{
	const struct hc_python_type *type = hc_python_type_at(python, address);

	return type ? &python->types.items[type - python->types.items] : NULL;
}

static const struct hc_python_type *base_of(const struct hc_python *python,
					    const struct hc_python_type *type)
{
	return hc_python_type_at(python, hc_python_peek(python, type->address, HC_PY_TYPE_BASE));
}

// From 3.12 each interpreter keeps the dicts of the static built-in types, in rows that start with
// the type. The type's own dict is the first word of the row that is an address.
static void find_builtin_dicts(struct hc_python *python)
{
	uint64_t interpreter = HC_LAST(&python->interpreters);
	struct hc_words words = {
		python->mem, .rest = {interpreter, interpreter + python->layout->interpreter.size}};

	while (hc_words_next(&words)) {
		struct hc_python_type *type =
			words.value ? type_to_change(python, words.value) : NULL;
		for (uint64_t i = 1; type && !type->dict && i <= 3; i++) {
			uint64_t dict = hc_mem_peek(python->mem, words.address + 8 * i);
			if (i > 1 && hc_python_look_up(python, dict, "__doc__"))
				type->dict = dict;
			else if (hc_mem_segment(python->mem, dict))
				break;
		}
	}
}

static enum hc_python_kind kind_by_attribute(const struct hc_python *python,
					     const struct hc_python_type *type)
{
	static const struct {
		const char *attribute, *second;
		enum hc_python_kind kind;
	} marks[] = {
		{"as_integer_ratio", "fromhex", HC_PY_FLOAT},
		{"symmetric_difference", "issubset", HC_PY_SET},
		{"expandtabs", "append", HC_PY_BYTEARRAY},
		{"__callback__", "__call__", HC_PY_WEAKREF},
		{"__closure__", "__globals__", HC_PY_FUNCTION},
		{"co_consts", "co_code", HC_PY_CODE},
		{"cell_contents", "cell_contents", HC_PY_CELL},
		{"f_back", "f_code", HC_PY_FRAME},
		{"gi_frame", "send", HC_PY_GENERATOR},
		{"cr_frame", "send", HC_PY_GENERATOR},
		{"ag_frame", "asend", HC_PY_GENERATOR},
	};

	for (size_t i = 0; i < HC_LENGTH(marks); i++)
		if (hc_python_look_up(python, type->dict, marks[i].attribute) &&
		    hc_python_look_up(python, type->dict, marks[i].second))
			return marks[i].kind;
	return HC_PY_OTHER;
}

static enum hc_python_kind kind_by_flags(const struct hc_python_type *type)
{
	for (int kind = HC_PY_INT; kind <= HC_PY_DICT; kind++)
		if (type->flags >> (HC_PY_INT_BIT + kind - HC_PY_INT) & 1)
			return kind;
	return type->flags >> HC_PY_TYPE_BIT & 1 ? HC_PY_CLASS : HC_PY_OTHER;
}

static void set_kind(struct hc_python_type *type, enum hc_python_kind kind)
{
	if (!type)
		return;
	type->kind = kind;
	type->kind_size = type->basic_size;
}

static void find_kinds_in_modules(struct hc_python *python, uint64_t interpreter)
{
	static const struct {
		const char *module, *name;
		enum hc_python_kind kind;
	} places[] = {{"_collections", "deque", HC_PY_DEQUE},
		      {"_weakref", "ProxyType", HC_PY_WEAKREF},
		      {"_weakref", "CallableProxyType", HC_PY_WEAKREF}};
	uint64_t modules =
		hc_mem_peek(python->mem, interpreter + python->layout->interpreter.modules);
	uint64_t sys = hc_python_look_up(python, modules, "sys");
	struct hc_python_type *module_type =
		type_to_change(python, hc_python_peek(python, sys, HC_PY_TYPE));

	if (module_type && module_type->is_builtin)
		set_kind(module_type, HC_PY_MODULE);
	for (size_t i = 0; i < HC_LENGTH(places); i++) {
		uint64_t module = hc_python_look_up(python, modules, places[i].module);
		uint64_t globals = hc_python_peek(python, module, HC_PY_MODULE_DICT);
		set_kind(type_to_change(python, hc_python_look_up(python, globals, places[i].name)),
			 places[i].kind);
	}
}

static void find_kinds(struct hc_python *python)
{
	HC_EACH(type, &python->types) {
		const struct hc_python_type *base = base_of(python, type);
		if (type->is_builtin && base && !base_of(python, base))
			set_kind(type, kind_by_flags(type) ?: kind_by_attribute(python, type));
	}
	HC_EACH(interpreter, &python->interpreters)
		find_kinds_in_modules(python, *interpreter);
	HC_EACH(type, &python->types) {
		const struct hc_python_type *base = type;
		for (int depth = 0; depth < DEEPEST && base && !base->kind; depth++)
			base = base_of(python, base);
		if (base) {
			type->kind = base->kind;
			type->kind_size = base->kind_size;
		}
	}
}

// A row is  name | kind | offset | flags | documentation.
static void list_members(struct hc_python *python, struct hc_python_type *type)
{
	enum {
		ROW = 40,
		OBJECT = 6,
		OBJECT_OR_ERROR = 16,
		MOST_ROWS = 256
	};
	const struct hc_python_type *base = type;
	unsigned rows = 0;

	type->first_member = python->members.count;
	for (int depth = 0; depth < DEEPEST && base; depth++, base = base_of(python, base)) {
		uint64_t row = hc_python_peek(python, base->address, HC_PY_TYPE_MEMBERS), name;
		for (; row && rows < MOST_ROWS && (name = hc_mem_peek(python->mem, row));
		     row += ROW, rows++) {
			uint32_t kind = hc_mem_peek32(python->mem, row + 8);
			if (kind == OBJECT || kind == OBJECT_OR_ERROR)
				HC_PUSH(&python->members,
					{hc_mem_peek(python->mem, row + 16), name});
		}
	}
	type->member_count = python->members.count - type->first_member;
}

void hc_python_list_types(struct hc_python *python)
{
	find_static_types(python);
	find_heap_types(python);
	if (python->minor >= 12 && python->interpreters.count)
		find_builtin_dicts(python);
	find_kinds(python);
	HC_EACH(type, &python->types)
		if (!hc_cancelled())
			list_members(python, type);
}
