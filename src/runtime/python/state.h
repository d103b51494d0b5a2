// All that is known of one process's CPython, and the plainest ways to read its objects.
#pragma once

#include "../../../tools/recorder/python_layout.h"

#include <heapcore/runtime/runtime.h>

// The built-in type that a type is or derives from, where the reader knows that one's insides.
enum hc_python_kind {
	HC_PY_OTHER,
	HC_PY_INT, // from here to HC_PY_DICT in the order of their bits in a type's flags
	HC_PY_LIST,
	HC_PY_TUPLE,
	HC_PY_BYTES,
	HC_PY_STR,
	HC_PY_DICT,
	HC_PY_CLASS,
	HC_PY_FLOAT,
	HC_PY_SET,
	HC_PY_BYTEARRAY,
	HC_PY_DEQUE,
	HC_PY_WEAKREF,
	HC_PY_MODULE,
	HC_PY_FUNCTION,
	HC_PY_CODE,
	HC_PY_CELL,
	HC_PY_FRAME,
	HC_PY_GENERATOR, // coroutines too
};

// A field that a C type or __slots__ declares.
struct hc_python_member {
	uint64_t offset;
	uint64_t name; // the address of a C string
};

struct hc_python_type {
	uint64_t address, flags;
	uint64_t dict, shared_keys; // 0 where it has none
	uint32_t basic_size, item_size;
	int32_t dict_offset, weak_list_offset;
	uint32_t first_member, member_count; // its bases' too
	uint32_t kind_size;		     // the basic size of the type that gives it its kind
	uint8_t prefix;			     // bytes of an instance's block before the instance
	enum hc_python_kind kind;
	bool is_builtin; // a static type of the interpreter's own
};

// What a block is to the object that points at it. Where claims conflict, the later one wins.
enum hc_python_role {
	HC_PY_NO_ROLE,
	HC_PY_ROLE_DEAD, // freed by the script, and kept for reuse
	// Objects.
	HC_PY_ROLE_ATTRIBUTES, // a __dict__
	HC_PY_ROLE_CLOSURE,
	// No objects.
	HC_PY_ROLE_KEYS,
	HC_PY_ROLE_VALUES,
	HC_PY_ROLE_LIST_ITEMS,
	HC_PY_ROLE_SET_TABLE,
	HC_PY_ROLE_DEQUE_BLOCK,
	HC_PY_ROLE_SPARE_BLOCK,
	HC_PY_ROLE_TEXT,
	HC_PY_ROLE_BYTES,
	HC_PY_ROLE_INTERPRETER,
	HC_PY_ROLES
};

struct hc_python_pool {
	struct hc_range blocks;
	uint64_t free_list;
	uint32_t block_size, used;
	uint32_t carved; // how many blocks were ever handed out
	uint32_t arena_number;
	bool is_sound;
};

struct hc_python {
	const struct hc_process *process;
	const struct hc_mem *mem;
	struct hc_caveats *caveats;
	struct hc_heap *own;

	const struct hc_python_layout *layout;
	unsigned minor, extra; // as in the layout
	const struct hc_module *module;
	uint64_t runtime, type_of_types;
	hc_u64s interpreters, threads;
	hc_ranges unowning;   // normalized: the interpreters' words that keep nothing alive
	bool has_debug_hooks; // as under -X dev: each block starts with a header of theirs

	HC_VEC(struct hc_python_pool) pools; // one for each of its own regions
	hc_ranges arenas; // sorted: what it maps at a time, and gives back only as a whole

	// The rest is set once the ids are final.
	const struct hc_heap *heap;
	HC_VEC(struct hc_python_type) types;
	struct hc_map type_numbers; // by address: an index into `types`, plus 1
	HC_VEC(struct hc_python_member) members;
	// By id.
	uint32_t *type_of; // as in `type_numbers`
	uint8_t *roles;
	hc_id *owners;	       // of those with a role
	uint64_t *holds_roots; // a bitmap of the blocks with one of `root_slots`
	struct hc_map root_slots;
	// For stubs.h: the hashes of tuples, and the strings that extensions' variables hold.
	struct hc_map stub_names, static_strings;
	struct hc_names strings;
};

struct hc_python_object {
	uint64_t address;
	const struct hc_python_type *type;
	const uint8_t *bytes;
	uint64_t size; // how many of them may be read
};

static inline const struct hc_python_type *hc_python_type_at(const struct hc_python *python,
							     uint64_t address)
{
	const uint64_t *number = hc_map_find(&python->type_numbers, address);

	return number ? &python->types.items[*number - 1] : NULL;
}

// The word at a plain offset from the object's address; 0 past its end.
static inline uint64_t hc_python_word(const struct hc_python_object *object, uint64_t offset)
{
	return offset < object->size && object->size - offset >= 8
		       ? hc_load(object->bytes + offset, 8)
		       : 0;
}

// These take an offset from layout.h.
static inline uint64_t hc_python_field(const struct hc_python *python,
				       const struct hc_python_object *object, uint64_t field)
{
	return hc_python_word(object, field + python->extra);
}

static inline uint64_t hc_python_peek(const struct hc_python *python, uint64_t object,
				      uint64_t field)
{
	return hc_mem_peek(python->mem, object + field + python->extra);
}

static inline bool hc_python_is_buffer(const struct hc_python *python, hc_id id)
{
	return python->roles[id] >= HC_PY_ROLE_KEYS;
}

// Debug hooks put  size | a letter, then seven bytes of 0xfd  before a block, and do so twice where
// pymalloc passes a request on to malloc. Returns how many bytes they take.
static inline unsigned hc_python_padding(const struct hc_python *python,
					 const struct hc_allocation *block)
{
	unsigned padding = 0;

	while (python->has_debug_hooks && padding < 32 && block->size >= padding + 32 &&
	       hc_load(block->bytes + padding + 8, 8) >> 8 == 0xfdfdfdfdfdfdfd)
		padding += 16;
	return padding;
}

// For a block that has a type.
static inline struct hc_python_object hc_python_cast(const struct hc_python *python,
						     const struct hc_allocation *block)
{
	const struct hc_python_type *type = &python->types.items[python->type_of[block->id] - 1];
	uint64_t offset = hc_python_padding(python, block) + type->prefix;

	return (struct hc_python_object){block->address + offset, type, block->bytes + offset,
					 block->size - offset};
}

// The object in a block; false for a buffer and for a block that is not Python's.
static inline bool hc_python_object_in(const struct hc_python *python,
				       const struct hc_allocation *block,
				       struct hc_python_object *out)
{
	if (!python->type_of[block->id] || hc_python_is_buffer(python, block->id) || !block->bytes)
		return false;
	*out = hc_python_cast(python, block);
	return true;
}

// The object that a block with a role belongs to.
static inline bool hc_python_owner_of(const struct hc_python *python, hc_id id,
				      struct hc_python_object *out)
{
	struct hc_allocation block = hc_heap_get(python->heap, python->owners[id]);

	return hc_python_object_in(python, &block, out);
}
