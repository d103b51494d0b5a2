// Globals, thread-locals and the variables of frames: where types start from.
#pragma once

#include <heapcore/containers/decoder.h>
#include <heapcore/naming/variables.h>

struct hc_placed_variable {
	struct hc_variable shown; // its name is NULL until someone asks
	struct hc_layout *type;	  // planned
	Dwarf_Die die;
	uint64_t thread_pointer; // of a thread-local
	struct hc_object object; // owns the bytes of one in pieces
};

// A reference in a frame or a register, and the variable that best accounts for it.
struct hc_variable_word {
	struct hc_placed_variable *variable;
	uint64_t offset;
	unsigned merit;
};

struct hc_variables {
	const struct hc_roots *roots;
	const struct hc_heap *heap;
	const struct hc_mem *mem;
	struct hc_catalog *catalog;
	HC_VEC(struct hc_placed_variable *) all;
	HC_VEC(struct hc_variable_word) words;
	struct hc_map words_by_home; // to an index above, plus one
	// Globals and thread-locals, sorted.
	HC_VEC(struct hc_static {
		struct hc_range range;
		struct hc_placed_variable *variable;
	}) statics;
};

// Those that may lead to the heap.
struct hc_variables *hc_variables_create(const struct hc_roots *roots, struct hc_catalog *catalog);
void hc_variables_destroy(struct hc_variables *variables);
// The variable with a word at this address, or in the register with this key; or NULL.
struct hc_placed_variable *hc_variables_find(const struct hc_variables *variables, uint64_t home,
					     uint64_t *offset);

static inline struct hc_placed_variable *hc_variables_add(struct hc_variables *variables,
							  struct hc_placed_variable variable)
{
	hc_layout_plan(variables->catalog, variable.type);
	HC_PUSH(&variables->all, HC_NEW(struct hc_placed_variable));
	*HC_LAST(&variables->all) = variable;
	return HC_LAST(&variables->all);
}

// Only after a crash is it worth knowing which variables point at free blocks.
static inline bool hc_variables_may_name(const struct hc_variables *variables, uint64_t pointer)
{
	hc_id id = hc_heap_find(variables->heap, pointer);

	return hc_heap_is_used(variables->heap, id) ||
	       (variables->catalog->core->crashed && hc_heap_is_free(variables->heap, id));
}

// The key of a register in `words_by_home`; that of a word in memory is its address.
static inline uint64_t hc_register_key(const struct hc_variables *variables,
				       const struct hc_thread *thread, unsigned index)
{
	return ~((uint64_t)(thread - variables->catalog->core->threads.items) * HC_MAX_REGISTERS +
		 index);
}
