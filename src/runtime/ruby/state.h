// What is known of a Ruby interpreter, and the one checked way from a value to an object.
#pragma once

#include "../../../tools/recorder/ruby_layout.h"

#include <heapcore/runtime/runtime.h>

enum {
	HC_RUBY_SMALLEST_SLOT = 40,
	HC_RUBY_SLOT_SIZES = 5, // each twice the one before
};

// The low five bits of a slot's first word.
enum hc_ruby_type {
	HC_RUBY_OBJECT = 0x01,
	HC_RUBY_CLASS = 0x02,
	HC_RUBY_MODULE = 0x03,
	HC_RUBY_FLOAT = 0x04,
	HC_RUBY_STRING = 0x05,
	HC_RUBY_REGEXP = 0x06,
	HC_RUBY_ARRAY = 0x07,
	HC_RUBY_HASH = 0x08,
	HC_RUBY_STRUCT = 0x09,
	HC_RUBY_BIGNUM = 0x0a,
	HC_RUBY_FILE = 0x0b,
	HC_RUBY_DATA = 0x0c,
	HC_RUBY_MATCH = 0x0d,
	HC_RUBY_COMPLEX = 0x0e,
	HC_RUBY_RATIONAL = 0x0f,
	HC_RUBY_SYMBOL = 0x14,
	HC_RUBY_INTERNAL = 0x1a, // Ruby calls it imemo
	HC_RUBY_INCLUDED = 0x1c, // stands for a module among a class's ancestors
	HC_RUBY_ZOMBIE = 0x1d,	 // waits for its finalizer
	HC_RUBY_MOVED = 0x1e,

	// The kinds of internal object count as types of their own.
	HC_RUBY_ENVIRONMENT = 0x20,
	HC_RUBY_METHOD = 0x26,
	HC_RUBY_ISEQ = 0x27,
	HC_RUBY_FIELDS = 0x2d, // from 4.0; a constant's cache before
	HC_RUBY_TYPES = 0x30
};

struct hc_ruby_page {
	uint64_t address, descriptor, first_slot;
	const uint8_t *slots;
	uint32_t slot_size, count; // both 0 in an empty page of the pool
};

// A thread that has not ended.
struct hc_ruby_thread {
	uint64_t object, context;
	const struct hc_thread *native; // NULL where it cannot be told
};

// What a C extension, or Ruby itself, keeps behind its objects of one kind.
struct hc_ruby_data_kind {
	uint64_t type, class; // the first is 0 for untyped data
};

struct hc_ruby {
	const struct hc_process *process;
	const struct hc_mem *mem;
	const struct hc_ruby_layout *layout;
	const struct hc_heap *heap; // of the earlier allocators until the ids are final
	struct hc_heap *own;

	HC_VEC(struct hc_ruby_page) pages; // sorted
	struct hc_map page_numbers;	   // by address
	struct hc_range bounds;		   // of the pages
	struct hc_range transient;	   // up to 3.2: where small buffers start their lives
	uint64_t promoted_list;		   // the transient heap's, with stale objects

	struct hc_range variables; // the interpreter's, in C
	uint64_t vm, object_class, main_context;
	uint64_t symbols;
	uint64_t classpath_serial, attached_serial, members_serial;
	const uint8_t *shapes;
	uint64_t shape_count;
	uint64_t context_in_fiber; // an offset
	HC_VEC(struct hc_ruby_thread) threads;
	hc_u64s data_objects;  // sorted
	hc_u64s ended_threads; // their structures
	hc_u64s contexts;      // of threads and fibers

	// The rest is set once the ids are final.
	uint16_t *roles;		 // by id: see roles.h
	uint64_t *condemned;		 // by id: found dead, and not yet swept
	struct hc_map outside_variables; // from an object to the instance variables kept beside it
	struct hc_map named_modules;	 // those that constants lead to from Object
	struct hc_map constant_values;	 // of those modules, which are among them
	struct hc_map struct_members;	 // by class
	struct hc_map method_owners;	 // from an instruction sequence to its class
	HC_VEC(struct hc_ruby_data_kind) data_kinds;
	struct hc_names root_names;
};

struct hc_ruby_object {
	uint64_t address, flags;
	const uint8_t *bytes;
	uint32_t size;
	unsigned type; // 0 where the value is no object
};

static inline struct hc_ruby_object hc_ruby_slot(uint64_t address, const uint8_t *bytes,
						 uint32_t size)
{
	uint64_t flags = hc_load(bytes, 8);
	unsigned type = flags & 0x1f;

	if (type == HC_RUBY_INTERNAL)
		type = HC_RUBY_ENVIRONMENT + (flags >> 12 & 0xf);
	return (struct hc_ruby_object){address, flags, bytes, size, type};
}

static inline struct hc_ruby_object hc_ruby_page_slot(const struct hc_ruby_page *page, size_t index)
{
	size_t offset = index * page->slot_size;

	return hc_ruby_slot(page->first_slot + offset, page->slots + offset, page->slot_size);
}

// All zeros unless the value is the address of a slot in use.
static inline struct hc_ruby_object hc_ruby_object(const struct hc_ruby *ruby, uint64_t value)
{
	const uint64_t *number =
		value % 8 || !hc_range_has(ruby->bounds, value)
			? NULL
			: hc_map_find(&ruby->page_numbers,
				      hc_align_down(value, ruby->layout->page->size));
	const struct hc_ruby_page *page = number ? &ruby->pages.items[*number] : NULL;

	if (!page || value - page->first_slot >= (uint64_t)page->count * page->slot_size)
		return (struct hc_ruby_object){0};
	uint32_t offset = value - page->first_slot;
	if (offset % page->slot_size || !(page->slots[offset] & 0x1f))
		return (struct hc_ruby_object){0};
	return hc_ruby_slot(value, page->slots + offset, page->slot_size);
}

// 0 past the slot's end, and for what is no object.
static inline uint64_t hc_ruby_word(const struct hc_ruby_object *object, uint64_t offset)
{
	return offset + 8 <= object->size ? hc_load(object->bytes + offset, 8) : 0;
}

static inline unsigned hc_ruby_type_of(const struct hc_ruby *ruby, uint64_t value)
{
	return hc_ruby_object(ruby, value).type;
}

static inline bool hc_ruby_is_module(unsigned type)
{
	return type == HC_RUBY_CLASS || type == HC_RUBY_MODULE;
}

static inline bool hc_ruby_has_methods(unsigned type)
{
	return hc_ruby_is_module(type) || type == HC_RUBY_INCLUDED;
}

static inline bool hc_ruby_is_since(const struct hc_ruby *ruby, unsigned release)
{
	return ruby->layout->release >= release;
}

// Only once the ids are final.
static inline bool hc_ruby_is_slot(const struct hc_ruby *ruby, const struct hc_allocation *block)
{
	return ruby->heap->allocators.items[block->region->allocator].state == ruby;
}
