// Decoders of containers. Each container has one, with one way to read its header, one walk over
// its blocks and one measure of them. It learns where the header's fields lie either from debug
// information, as a binding, or from the library's ABI, by probing memory (probe.h).
#pragma once

#include <heapcore/containers/blocks.h>
#include <heapcore/containers/fit.h>
#include <heapcore/containers/pattern.h>
#include <heapcore/debuginfo/plan.h>

enum {
	HC_MOST_FIELDS = 10
};

// Values of one type at a fixed place in a node.
struct hc_node_values {
	struct hc_layout *type; // NULL where there are none
	uint64_t offset, count;
};

// How one of the program's types is a container.
struct hc_binding {
	const struct hc_container_decoder *decoder;
	struct hc_catalog *catalog;
	const char *name;	   // of its blocks
	struct hc_layout *element; // or the node, where that is a struct of the library's own
	uint64_t start;		   // of the header in the type
	unsigned field_count;
	uint64_t fields[HC_MOST_FIELDS]; // offsets in the type, or HC_NO_OFFSET
	uint64_t link_bytes;		 // of a block before its elements, less their alignment
	bool holds_text;
	bool is_borrowed; // it owns no block
	bool is_shared;	  // it is one of several owners

	// For a node that is a struct.
	struct hc_node_values values[2];
	struct hc_layout *branch; // a node that has children
	uint64_t count_offset, links_offset;
};

enum hc_container_state {
	HC_CONTAINER_BROKEN,
	HC_CONTAINER_UNKNOWN, // in part optimized away
	HC_CONTAINER_EMPTY,   // it has no elements in a block, though a string may have text inside
	HC_CONTAINER_ELSEWHERE, // its elements are no block of their own
	HC_CONTAINER_HOLDS,
};

// One container, as its header describes it.
struct hc_container {
	const struct hc_heap *heap;
	const struct hc_container_decoder *decoder;
	const struct hc_binding *binding; // NULL where it was found by probing
	uint64_t header;		  // 0 for a variable that has no address
	uint64_t fields[HC_MOST_FIELDS];  // 0 where absent or unknown
	unsigned unknown;		  // a bit for each of those
	struct hc_layout *element;	  // NULL without a binding
	uint64_t element_size;		  // without a binding, it counts in bytes or characters
	uint64_t prefix;		  // bytes of a block before its elements

	// Set by the decoder.
	struct hc_allocation block;	  // the elements, the first node or the table
	uint64_t data;			  // where element 0 is, or the first node
	uint64_t first, length, capacity; // in elements
	bool knows_length;
	bool is_dropped; // its block is kept, but the elements are destroyed
};

// What a walk reports. The last two may be NULL.
struct hc_container_visitor {
	// False keeps the walk out of the block. So that every walk ends, it must be false for a
	// node that it has seen before.
	bool (*block)(struct hc_container_visitor *visitor, const struct hc_container *container,
		      const struct hc_allocation *block, enum hc_container_part part);
	// Adjacent elements that are in use.
	void (*elements)(struct hc_container_visitor *visitor, const struct hc_container *container,
			 const struct hc_object *first, struct hc_layout *type, uint64_t count);
	void (*spare)(struct hc_container_visitor *visitor, const struct hc_container *container,
		      const struct hc_allocation *block, struct hc_range range);
};

// What a container uses of one block.
struct hc_use {
	struct hc_range used; // where that is in several pieces, only its size counts
	uint64_t capacity;    // bytes
	struct hc_range spare_in_header;
};

// The types that a decoder is for, and which template parameter is their element.
struct hc_recipe {
	const char *prefix; // of the type's name; unless it ends in '<' or '_', the whole name
	// A prefix of the type, or of one nested in it, that has the parameter. NULL where the
	// decoder's `bind` finds the element.
	const char *engine;
	unsigned parameter;
};

struct hc_container_decoder {
	const struct hc_recipe *recipes; // ended by an empty one; or NULL
	// By their names in DWARF. One that starts with '?' may be absent, "+" is the word after
	// the one before, "a|b" has either name, and "" is not needed. Where the ABI is fixed they
	// are the header's words.
	const char *fields[HC_MOST_FIELDS];
	unsigned field_count;
	unsigned dispensable; // a bit for each field that an optimizer may have dropped
	unsigned link_words;  // of a node, before its element
	const char *node_noun, *table_noun;
	bool is_sequence;	 // its elements in use are the first of their block
	bool is_ring;		 // they may start anywhere, and wrap around
	bool is_keyed;		 // the place of an element means nothing to the user
	bool has_arrays;	 // in its nodes
	bool is_headless;	 // its fields are the first words of its block
	bool has_varying_prefix; // so only its header tells where the elements start
	bool is_channel;	 // its elements are messages that wait to be received
	bool is_dynamic;	 // each instance has its own type of element

	// Completes a binding; false rejects the type. May be NULL.
	bool (*bind)(struct hc_layout *type, struct hc_binding *binding);
	// Checks the fields against each other and against the first block, and sets the rest.
	enum hc_container_state (*read)(struct hc_container *container);
	// For a container that was read, and is at least empty.
	void (*walk)(const struct hc_container *container, enum hc_container_state state,
		     struct hc_container_visitor *visitor);
	// `out` comes with the whole block as used. The container need not be sound for a node.
	void (*measure)(const struct hc_container *container, const struct hc_allocation *block,
			enum hc_container_part part, struct hc_use *out);
};

// For hc_catalog_create(): binds the containers of all libraries, and gives their other types, such
// as std::optional, what makes them readable.
void hc_containers_recognize(struct hc_catalog *catalog, struct hc_layout *type);

// Where the elements begin in a block.
static inline uint64_t hc_binding_prefix(const struct hc_binding *binding)
{
	return binding->link_bytes
		       ? hc_align_up(binding->link_bytes,
				     hc_layout_plan(binding->catalog, binding->element)->alignment)
		       : 0;
}

// Reads an object of the bound type. It may read DWARF, unless the element is planned and the
// container is no trait object.
enum hc_container_state hc_container_read(const struct hc_heap *heap,
					  const struct hc_binding *binding,
					  const struct hc_object *object, struct hc_container *out);
// Reads a header that was found by probing.
enum hc_container_state hc_container_read_at(const struct hc_heap *heap,
					     const struct hc_container_decoder *decoder,
					     uint64_t header, struct hc_container *out);

// Reads the container that claims a block by a pattern. False where it does not tell the block's
// use.
bool hc_pattern_read(const struct hc_heap *heap, const struct hc_pattern *pattern, uint64_t header,
		     const struct hc_allocation *block, struct hc_container *out);

// Prepares `out` for its fields, as a container without a binding.
static inline void hc_container_begin(struct hc_container *out, const struct hc_heap *heap,
				      const struct hc_container_decoder *decoder, uint64_t header)
{
	out->heap = heap;
	out->decoder = decoder;
	out->binding = NULL;
	out->header = header;
	out->unknown = 0;
	out->element = NULL;
	out->element_size = 1;
	out->prefix = decoder->link_words * heap->mem->word;
	out->data = out->first = out->length = out->capacity = 0;
	out->knows_length = true;
	out->is_dropped = false;
}

static inline void hc_container_walk(const struct hc_container *container,
				     enum hc_container_state state,
				     struct hc_container_visitor *visitor)
{
	if (state >= HC_CONTAINER_EMPTY)
		container->decoder->walk(container, state, visitor);
}

static inline struct hc_use hc_container_use(const struct hc_container *container,
					     const struct hc_allocation *block,
					     enum hc_container_part part)
{
	struct hc_use use = {.used = hc_allocation_range(block), .capacity = block->size};

	container->decoder->measure(container, block, part, &use);
	return use;
}

static inline struct hc_fill hc_container_fill(const struct hc_container *container,
					       const struct hc_allocation *block,
					       enum hc_container_part part)
{
	struct hc_use use = hc_container_use(container, block, part);

	return (struct hc_fill){hc_range_size(use.used), use.capacity,
				container->knows_length ? container->length : 0};
}
