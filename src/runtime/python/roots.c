#include "runtime/python/roots.h"

#include "runtime/python/frames.h"
#include "runtime/python/read.h"

#include <heapcore/util/work.h>

#include <inttypes.h>

enum {
	LONGEST_NAME = 100,
	// A chunk is  previous chunk | size | top, in words | frames.
	CHUNK_SIZE = 8,
	CHUNK_TOP = 16,
	CHUNK_FRAMES = 24,
	MOST_CHUNKS = 1 << 12,
	LARGEST_CHUNK = 1 << 20
};

struct chunk {
	struct hc_range all, live;
};
typedef HC_VEC(struct chunk) chunk_list;

static void list_chunks(const struct hc_python *python, uint64_t state, chunk_list *out)
{
	const struct hc_mem *mem = python->mem;
	uint64_t field = state + python->layout->thread.chunk;
	uint64_t chunk = python->layout->thread.chunk ? hc_mem_peek(mem, field) : 0;
	uint64_t top = hc_mem_peek(mem, field + 8);
	HC_AUTO_MAP seen = {0};

	while (chunk && seen.count < MOST_CHUNKS && !(*hc_map_at(&seen, chunk))++) {
		uint64_t size = hc_mem_peek(mem, chunk + CHUNK_SIZE);
		if (chunk % HC_PAGE || size % HC_PAGE || size > LARGEST_CHUNK || top - chunk > size)
			return;
		HC_PUSH(out, {{chunk, chunk + size}, {chunk + CHUNK_FRAMES, top}});
		chunk = hc_mem_peek(mem, chunk);
		top = chunk + CHUNK_FRAMES + 8 * hc_mem_peek(mem, chunk + CHUNK_TOP);
	}
}

static void claim_state(struct hc_python *python, const struct hc_heap *earlier,
			struct hc_range range)
{
	if (!HC_RANGE_FIND(&earlier->claims, range.start) &&
	    !HC_RANGE_FIND(&python->arenas, range.start))
		HC_PUSH(&python->own->claims, {range, HC_CLAIM_STATE, HC_NO_ARENA});
}

// The collector's lists link all objects. The arrays of dead ones keep, beyond their counts, the
// addresses of those that were put to use again.
static void list_unowning(struct hc_python *python, uint64_t interpreter)
{
	const struct hc_python_layout *layout = python->layout;
	uint64_t lists = (python->minor == 8 ? python->runtime : interpreter) +
			 layout->interpreter.collector;

	HC_PUSH(&python->unowning, {lists, lists + HC_PY_COLLECTOR_SIZE});
	for (size_t i = 0; i < HC_LENGTH(layout->dead) && layout->dead[i].items; i++) {
		uint64_t items = interpreter + layout->dead[i].items;
		uint64_t count = hc_mem_peek32(python->mem, interpreter + layout->dead[i].count);
		HC_PUSH(&python->unowning, {items + 8 * count, items + 8 * HC_PY_MOST_DEAD});
	}
}

static bool may_be_kept_for_reuse(const struct hc_python *python, uint64_t pointer)
{
	enum {
		CONTAINER_BLOCK = 64, // of a dict and of a list, which start 16 bytes into it
		KEYS_BLOCK = 176
	};
	const struct hc_python_pool *pool = HC_RANGE_FIND(&python->pools, pointer);
	uint64_t offset = pool ? (pointer - pool->blocks.start) % pool->block_size : 0;

	return pool && (offset ? offset == 16 && pool->block_size == CONTAINER_BLOCK
			       : pool->block_size == KEYS_BLOCK);
}

// Up to 3.9 those arrays are variables without a name. No other has so many such pointers in a row,
// but the first and the last few of a run may be its neighbours.
static void find_arrays_of_the_dead(struct hc_python *python)
{
	enum {
		SHORTEST = 8,
		MARGIN = 2
	};
	struct hc_words words = {python->mem, .rest = python->module->data};

	for (uint64_t run = 0; hc_words_next(&words);) {
		if (may_be_kept_for_reuse(python, words.value)) {
			run++;
			continue;
		}
		if (run >= SHORTEST)
			HC_PUSH(&python->unowning,
				{words.address - 8 * (run - MARGIN), words.address - 8 * MARGIN});
		run = 0;
	}
}

void hc_python_claim_state(struct hc_python *python, const struct hc_heap *earlier)
{
	HC_FREE_VEC chunk_list chunks = {0};

	HC_EACH(interpreter, &python->interpreters)
		list_unowning(python, *interpreter);
	if (python->minor <= 9)
		find_arrays_of_the_dead(python);
	hc_ranges_normalize(&python->unowning);
	HC_EACH(range, &python->unowning)
		claim_state(python, earlier, *range);
	HC_EACH(state, &python->threads)
		list_chunks(python, *state, &chunks);
	HC_EACH(chunk, &chunks)
		claim_state(python, earlier, chunk->all);
}

struct rooting {
	struct hc_python *python;
	struct hc_heap *heap;
	struct hc_text name;
};

// Takes the name from `rooting`.
static void add_root(struct rooting *rooting, uint64_t slot, uint64_t value, const char *where)
{
	struct hc_python *python = rooting->python;

	if (!hc_heap_is_used(rooting->heap, hc_heap_find(rooting->heap, value)) ||
	    (slot && (*hc_map_at(&python->root_slots, slot))++))
		return;
	hc_id holder = hc_heap_find(rooting->heap, slot);
	if (holder != HC_NO_ID)
		hc_bit_set(python->holds_roots, holder);
	HC_PUSH(&rooting->heap->runtime_roots,
		{slot, value, hc_names_intern(&python->strings, hc_text_get(&rooting->name)),
		 where});
}

static bool is_same_text(const struct hc_python *python, uint64_t one, uint64_t other)
{
	struct hc_python_text a, b;

	return hc_python_read_text(python, one, &a) && hc_python_read_text(python, other, &b) &&
	       a.length == b.length && a.width == b.width &&
	       !memcmp(a.bytes, b.bytes, a.length * a.width);
}

// An imported module, class or function belongs to the module that defines it.
static bool is_imported(const struct hc_python *python, uint64_t value, uint64_t globals,
			uint64_t module_name)
{
	const struct hc_python_type *type;

	switch (hc_python_kind_at(python, value)) {
	case HC_PY_MODULE:
		return true;
	case HC_PY_FUNCTION:
		return hc_python_peek(python, value, python->minor <= 9 ? 24 : 16) != globals;
	case HC_PY_CLASS:
		type = hc_python_type_at(python, value);
		return !type ||
		       !is_same_text(python, hc_python_look_up(python, type->dict, "__module__"),
				     module_name);
	default:
		return false;
	}
}

// Those that the import system sets, such as __spec__, stay with the module.
static bool is_variable(const struct hc_python *python, uint64_t key)
{
	struct hc_python_text text;

	return hc_python_kind_at(python, key) == HC_PY_STR &&
	       hc_python_read_text(python, key, &text) &&
	       (text.length < 5 || memcmp(text.bytes, "__", 2) != 0 ||
		memcmp(text.bytes + text.length - 2, "__", 2) != 0);
}

static void add_module(struct rooting *rooting, uint64_t module)
{
	const struct hc_python *python = rooting->python;
	uint64_t globals = hc_python_peek(python, module, HC_PY_MODULE_DICT);
	uint64_t name = hc_python_look_up(python, globals, "__name__");
	struct hc_python_entries entries;

	hc_text_truncate(&rooting->name, 0);
	if (!hc_python_write_text(python, name, LONGEST_NAME, &rooting->name))
		return;
	add_root(rooting, 0, module, "module");
	hc_text_add(&rooting->name, ".");
	size_t prefix = rooting->name.length;
	hc_python_read_dict(python, globals, &entries);
	for (uint64_t i = 0; i < entries.count && !hc_cancelled(); i++) {
		uint64_t key = hc_python_key(&entries, i),
			 value = hc_python_value(python, &entries, i);
		if (hc_heap_find(rooting->heap, value) == HC_NO_ID || !is_variable(python, key) ||
		    is_imported(python, value, globals, name))
			continue;
		hc_text_truncate(&rooting->name, prefix);
		hc_python_write_text(python, key, LONGEST_NAME, &rooting->name);
		add_root(rooting, hc_python_value_slot(&entries, i), value, "global");
	}
}

static void add_modules(struct rooting *rooting, uint64_t interpreter)
{
	const struct hc_python *python = rooting->python;
	struct hc_python_entries modules;
	HC_AUTO_MAP seen = {0}; // a module may go by several names

	hc_python_read_dict(
		python, hc_mem_peek(python->mem, interpreter + python->layout->interpreter.modules),
		&modules);
	for (uint64_t i = 0; i < modules.count; i++) {
		uint64_t module = hc_python_value(python, &modules, i);
		if (hc_python_kind_at(python, module) == HC_PY_MODULE &&
		    !(*hc_map_at(&seen, hc_python_peek(python, module, HC_PY_MODULE_DICT)))++)
			add_module(rooting, module);
	}
}

static uint64_t read_slot(const struct hc_python *python, uint64_t slot)
{
	return hc_python_untag(python, hc_mem_peek(python->mem, slot));
}

static void add_locals(struct rooting *rooting, const struct hc_python_frame *frame,
		       const struct hc_thread *thread)
{
	struct hc_python *python = rooting->python;

	hc_text_truncate(&rooting->name, 0);
	hc_text_add(&rooting->name, "in frame ");
	hc_python_write_text(python, hc_python_peek(python, frame->code, python->layout->code.name),
			     LONGEST_NAME, &rooting->name);
	if (thread)
		hc_text_printf(&rooting->name, ", thread %" PRIu32, thread->tid);
	const char *where = hc_names_intern(&python->strings, hc_text_get(&rooting->name));
	for (uint64_t i = 0; i < frame->local_count; i++) {
		uint64_t slot = frame->locals + 8 * i;
		hc_text_truncate(&rooting->name, 0);
		if (hc_python_write_text(python, hc_python_local_name(python, frame->code, i),
					 LONGEST_NAME, &rooting->name))
			add_root(rooting, slot, read_slot(python, slot), where);
	}
}

// All else in the live part of the chunks is a root too, but for what callers have popped.
static void add_thread(struct rooting *rooting, uint64_t state)
{
	const struct hc_python *python = rooting->python;
	const struct hc_thread *thread = hc_python_thread_of(python, state);
	HC_FREE_VEC hc_python_frames frames = {0};
	HC_FREE_VEC chunk_list chunks = {0};
	HC_FREE_VEC hc_ranges popped = {0};
	HC_FREE_VEC hc_ranges rest = {0};

	hc_python_list_frames(python, state, &frames);
	// Outermost first: of a variable that is passed down, that frame has the best name.
	for (size_t i = frames.count; i-- && !hc_cancelled();) {
		add_locals(rooting, &frames.items[i], thread);
		if (i)
			HC_PUSH(&popped, {frames.items[i].top, frames.items[i].end});
	}
	hc_ranges_normalize(&popped);
	list_chunks(python, state, &chunks);
	HC_EACH(chunk, &chunks)
		hc_ranges_subtract(chunk->live, &popped, &rest);
	hc_text_truncate(&rooting->name, 0);
	hc_text_add(&rooting->name, "a Python frame's temporary values");
	HC_EACH(range, &rest)
		for (struct hc_words words = {python->mem, .rest = *range}; hc_words_next(&words);)
			add_root(rooting, words.address, hc_python_untag(python, words.value),
				 NULL);
}

void hc_python_add_roots(struct hc_python *python, struct hc_heap *heap)
{
	struct rooting rooting = {python, heap, {0}};

	python->holds_roots = hc_bitmap_create(heap->count);
	HC_EACH(interpreter, &python->interpreters)
		add_modules(&rooting, *interpreter);
	HC_EACH(state, &python->threads)
		add_thread(&rooting, *state);
	free(rooting.name.chars);
}
