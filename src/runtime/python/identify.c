// A block is an object if it has a count and a type at the offset that this type's flags predict,
// sound links of the collector's, and about the size that the type asks for. The tests are strict
// since a block keeps the type of the object that was there before, and a C struct may put a small
// number next to that. Missing an object costs only its name.
//
// Several types keep dead instances for reuse. Those are free: their words are stale.
#include "runtime/python/identify.h"

#include "runtime/python/read.h"

#include <heapcore/util/work.h>

enum {
	LINKS = 16, // the collector's, right before an object
	LINK_FLAGS = 3,
	BEING_COLLECTED = 2,
	LARGEST_IN_POOLS = 512
};

// Without PIE, addresses are small enough to pass for counts. In the free-threaded build the first
// word is a thread's address, and so no object's either.
static bool starts_with_pointer(const struct hc_python *python,
				const struct hc_python_object *object)
{
	enum {
		LOWEST_ADDRESS = 1 << 22
	};
	uint64_t first = hc_python_word(object, 0);
	struct hc_python_object other;

	return first >= LOWEST_ADDRESS && hc_python_object_at(python, first, &other);
}

// The bytes that an object asks for, from its address on, as [least, most].
static struct hc_range size_of(const struct hc_python *python,
			       const struct hc_python_object *object)
{
	enum {
		SHORTER_BY = 16, // a datetime without a time zone
		MOST_INLINE = 8 + 9 * 32
	};
	const struct hc_python_type *type = object->type;
	uint64_t length = HC_MIN(hc_python_field(python, object, HC_PY_LENGTH), 1ULL << 40);
	uint64_t size = type->basic_size;

	if (type->kind == HC_PY_STR) {
		uint64_t form = hc_python_field(python, object, HC_PY_STR_STATE) >>
				python->layout->str_kind_bit;
		if (form & HC_PY_STR_COMPACT)
			size = python->extra + (length + 1) * (form & HC_PY_STR_WIDTH) +
			       (form & HC_PY_STR_ASCII ? python->layout->ascii_text
						       : python->layout->compact_text);
		return (struct hc_range){form & HC_PY_STR_WIDTH ? size : UINT64_MAX, size};
	}
	// Those that grow or shrink may keep a larger block.
	if (type->kind == HC_PY_TUPLE || type->kind == HC_PY_BYTES)
		return (struct hc_range){size + length * type->item_size, UINT32_MAX + length};
	if (type->item_size)
		return (struct hc_range){size, UINT32_MAX};
	return (struct hc_range){size - (type->kind || type->prefix ? 0 : SHORTER_BY),
				 size + (type->flags & HC_PY_INLINE_VALUES ? MOST_INLINE : 0)};
}

static bool fits(const struct hc_python *python, const struct hc_python_object *object)
{
	struct hc_range size = size_of(python, object);
	// Allocators round up, pymalloc keeps a block that shrinks by a quarter, and a large block
	// is a mapping of whole pages.
	uint64_t slack = 32 + size.end / 2 + (python->has_debug_hooks ? 32 : 0);

	return size.start <= object->size && object->size <= size.end + slack;
}

static bool is_tracked(const struct hc_python_object *object)
{
	return hc_load(object->bytes - LINKS, 8) ||
	       hc_load(object->bytes - LINKS + 8, 8) > LINK_FLAGS;
}

// The next object links back, except while the collector keeps a count in that word.
static bool has_sound_links(const struct hc_python *python, const struct hc_python_object *object)
{
	if (python->extra || !(object->type->flags & HC_PY_COLLECTED) || !is_tracked(object))
		return true;
	uint64_t next = hc_load(object->bytes - LINKS, 8) & ~(uint64_t)LINK_FLAGS, back;
	return hc_mem_word(python->mem, next + 8, &back) &&
	       ((back & ~(uint64_t)LINK_FLAGS) == object->address - LINKS ||
		(back | hc_load(object->bytes - LINKS + 8, 8)) & BEING_COLLECTED);
}

// Up to 3.13 a dead object's count is 0. In 3.14 that word links it to the next of its type.
static bool is_dead(const struct hc_python *python, const struct hc_python_object *object)
{
	enum {
		LARGEST_NUMBER =
			40 // of the types without the collector's links, only numbers are kept
	};
	const struct hc_python_type *type = object->type;
	uint64_t link = hc_python_word(object, 0);

	if (!type->is_builtin || type->basic_size > object->size ||
	    (!type->item_size && !fits(python, object)))
		return false;
	if (!python->extra && (type->prefix ? is_tracked(object)
					    : python->minor < 14 || object->size > LARGEST_NUMBER))
		return false;
	return !link ||
	       (python->minor >= 14 && hc_python_peek(python, link, HC_PY_TYPE) == type->address);
}

// The smallest table of keys is kept for reuse as well.
static bool is_dead_keys(const struct hc_python *python, const struct hc_allocation *block,
			 uint64_t padding)
{
	enum {
		SLOTS = 8,
		ENTRIES = 5,
		SHAPE = 0x010303 // 8 slots of a byte each, for keys that are all strings
	};
	const uint8_t *bytes = block->bytes + padding;
	bool is_old = python->minor <= 10;
	uint64_t size = is_old ? 48 + 24 * ENTRIES : 40 + 16 * ENTRIES;

	if (block->size - 2 * padding - size > 16)
		return false;
	uint64_t first = hc_load(bytes, 8), shape = hc_load(bytes + 8, 8);
	if (is_old ? shape != SLOTS : (shape & 0xffffff) != SHAPE)
		return false;
	return hc_load(bytes + (is_old ? 32 : 24), 8) <= ENTRIES &&
	       (!first ||
		(python->minor >= 14 && hc_heap_find_start(python->heap, first) != HC_NO_ID));
}

// Beside CPython's own allocator, malloc has only the large objects, and those that were large
// once.
static bool may_hold(const struct hc_python *python, const struct hc_allocation *block,
		     const struct hc_python_type *type, bool is_alive)
{
	if (!python->pools.count ||
	    python->heap->allocators.items[block->region->allocator].state == python)
		return true;
	if (!is_alive)
		return type && type->kind == HC_PY_FRAME;
	return block->size >= LARGEST_IN_POOLS - 8 || type->item_size || type->kind == HC_PY_STR;
}

void hc_python_identify(struct hc_python *python, const struct hc_allocation *block)
{
	unsigned padding = hc_python_padding(python, block);

	for (unsigned prefix = 0; prefix <= 32; prefix += 16) {
		uint64_t at = padding + prefix, count;
		if (at + HC_PY_HEADER + python->extra > block->size)
			break;
		struct hc_python_object object = {block->address + at, NULL, block->bytes + at,
						  block->size - at};
		object.type =
			hc_python_type_at(python, hc_python_field(python, &object, HC_PY_TYPE));
		if (!object.type || object.type->prefix != prefix)
			continue;
		enum hc_python_count_kind kind = hc_python_read_count(python, object.bytes, &count);
		if (kind != HC_PY_NO_COUNT && count && !starts_with_pointer(python, &object)) {
			if (!may_hold(python, block, object.type, true) || !fits(python, &object) ||
			    !has_sound_links(python, &object))
				continue;
			python->type_of[block->id] = object.type - python->types.items + 1;
			return;
		}
		if ((!python->extra || !count) && may_hold(python, block, object.type, false) &&
		    is_dead(python, &object)) {
			python->roles[block->id] = HC_PY_ROLE_DEAD;
			return;
		}
	}
	if (is_dead_keys(python, block, padding) && may_hold(python, block, NULL, false))
		python->roles[block->id] = HC_PY_ROLE_DEAD;
}

static void spare(struct hc_python *python, uint64_t pointer)
{
	hc_id id = hc_heap_find(python->heap, pointer);

	if (id != HC_NO_ID && python->roles[id] == HC_PY_ROLE_DEAD)
		python->roles[id] = HC_PY_NO_ROLE;
}

// An object whose count has just reached 0 still holds what its thread has yet to release.
static void spare_the_dying(struct hc_python *python)
{
	const struct hc_core *core = python->process->core;

	HC_EACH(stack, &python->process->stacks)
		for (struct hc_words words = {python->mem, .rest = stack->live};
		     hc_words_next(&words);)
			spare(python, words.value);
	HC_EACH(thread, &core->threads)
		for (unsigned i = 0; i < core->arch->register_count; i++)
			spare(python, thread->registers[i]);
}

// The free-threaded build puts off freeing a table that another thread may still be reading. A
// thread's queue of those is a ring of chunks:  next | previous | first | end | (block, time)...
static void bury_queued(struct hc_python *python, uint64_t head)
{
	enum {
		CHUNK = 4096,
		MOST_ITEMS = (CHUNK - 32) / 16,
		MOST_CHUNKS = 1 << 16
	};
	const struct hc_heap *heap = python->heap;
	struct hc_allocation chunk, block;
	uint64_t before = head;

	for (size_t count = 0;
	     count < MOST_CHUNKS && hc_heap_used_at(heap, hc_mem_peek(heap->mem, before), &chunk) &&
	     chunk.size == CHUNK && hc_allocation_word(heap, &chunk, 8) == before;
	     count++, before = chunk.address) {
		uint64_t end = hc_allocation_word(heap, &chunk, 24);
		for (uint64_t i = hc_allocation_word(heap, &chunk, 16);
		     i < end && end <= MOST_ITEMS; i++)
			if (hc_heap_used_at(heap, hc_allocation_word(heap, &chunk, 32 + 16 * i),
					    &block) &&
			    !python->roles[block.id] && !python->type_of[block.id])
				python->roles[block.id] = HC_PY_ROLE_DEAD;
	}
}

void hc_python_settle_the_dead(struct hc_python *python)
{
	enum {
		THREAD_STATE = 16 << 10 // with its heaps; the queue is among its last fields
	};

	spare_the_dying(python);
	if (!python->extra)
		return;
	HC_EACH(state, &python->threads)
		for (uint64_t at = 0; at < THREAD_STATE && !hc_cancelled(); at += 8)
			bury_queued(python, *state + at);
}
