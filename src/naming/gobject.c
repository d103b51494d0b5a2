// GObject keeps a tree of its types, which needs no symbol to be read:
//
//     instance:  [private data] class | count of references ...
//     class:     type, which is its node's address ...
//     node:      ... count of children ... children | data | name | three words | itself | bases
//     data:      ... class | size of an instance | size of its private data
//
// A name is a quark: an index into an array of strings that GLib keeps. The root's own type is a
// small number, which is how the tree is found.
#include "naming/gobject.h"

#include "naming/untyped.h"

#include <heapcore/containers/blocks.h>
#include <heapcore/containers/fit.h>
#include <heapcore/util/text.h>

#include <ctype.h>

enum {
	OBJECT_TYPE = 20 << 2,
	// Words of a node.
	CHILDREN = -6, // these three count from the word that holds its own type
	DATA = -5,
	NAME = -4,
	FIRST_SELF = 9,
	LAST_SELF = 12,
	DATA_WORDS = 16,
	MOST_TYPES = 1 << 16,
	LONGEST_NAME = 128,
	FARTHEST_IN_SLAB = 1024,
	MOST_REFERENCES = 1 << 24
};

struct class
{
	uint64_t private_size, size;
	uint32_t label, slab_label;
};

struct registry {
	struct hc_naming *naming;
	const struct hc_heap *heap;
	uint64_t self; // the offset in a node of its own type
	struct hc_allocation quarks;
	HC_VEC(struct class) classes;
	struct hc_map by_address; // to an index among them
	struct hc_range addresses;
	uint64_t farthest; // offset of an instance in a block of its own
};

static uint64_t node_word(const struct registry *registry, uint64_t node, int index)
{
	const struct hc_mem *mem = registry->heap->mem;

	return hc_mem_peek(mem, node + registry->self + (uint64_t)((int64_t)index * mem->word));
}

static char *name_of(const struct registry *registry, uint64_t node)
{
	uint64_t address = hc_block_word(registry->heap, &registry->quarks,
					 (uint32_t)node_word(registry, node, NAME));
	HC_FREE char *name =
		hc_binaries_string(registry->naming->survey->binaries, address, LONGEST_NAME);

	for (const char *at = name; at && *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("-_+", *at))
			return NULL;
	return HC_TAKE(name);
}

static const struct hc_module *find_module(const struct hc_core *core, const char *prefix)
{
	HC_EACH(module, &core->modules)
		if (hc_starts_with(module->name, prefix))
			return module;
	return NULL;
}

static bool find_quarks(struct registry *registry, const struct hc_module *glib, uint64_t root)
{
	const struct hc_heap *heap = registry->heap;

	for (struct hc_words words = {.mem = heap->mem, .rest = glib->data};
	     hc_words_next(&words);) {
		if (!hc_heap_used_at(heap, words.value, &registry->quarks) ||
		    hc_block_word(heap, &registry->quarks, 0))
			continue;
		HC_FREE char *name = name_of(registry, root);
		if (name && !strcmp(name, "GObject"))
			return true;
	}
	return false;
}

// 0 where there is none.
static uint64_t find_root(struct registry *registry, const struct hc_module *gobject,
			  const struct hc_module *glib)
{
	const struct hc_heap *heap = registry->heap;

	for (struct hc_words words = {.mem = heap->mem, .rest = gobject->data};
	     hc_words_next(&words);) {
		if (!hc_heap_is_used(heap, hc_heap_find(heap, words.value)))
			continue;
		for (uint64_t index = FIRST_SELF; index <= LAST_SELF; index++) {
			registry->self = index * heap->mem->word;
			if (node_word(registry, words.value, 0) == OBJECT_TYPE &&
			    find_quarks(registry, glib, words.value))
				return words.value;
		}
	}
	return 0;
}

static void add_class(struct registry *registry, uint64_t node)
{
	const struct hc_mem *mem = registry->heap->mem;
	struct hc_labels *labels = &registry->naming->labels;
	uint64_t at = node_word(registry, node, DATA), end = at + DATA_WORDS * mem->word;
	HC_FREE char *name = name_of(registry, node);

	while (at < end && hc_mem_peek(mem, hc_mem_peek(mem, at)) != node_word(registry, node, 0))
		at += mem->word;
	if (at >= end || !name)
		return;
	uint64_t address = hc_mem_peek(mem, at);
	uint32_t sizes = hc_mem_peek32(mem, at + mem->word);
	HC_FREE char *slab = hc_format("holds %s", name);
	struct class class = {
		sizes >> 16, sizes & UINT16_MAX,
		hc_labels_add(labels,
			      (struct hc_label){name, HC_FROM_VTABLE, HC_SURE_TYPE,
						.remark = "an instance of this GObject class"}),
		hc_labels_add(labels,
			      (struct hc_label){slab, HC_FROM_VTABLE, HC_GUESSED_TYPE,
						.remark = "a slab of GLib's slice allocator"})};
	*hc_map_at(&registry->by_address, address) = registry->classes.count;
	HC_PUSH(&registry->classes, class);
	registry->addresses = (struct hc_range){HC_MIN(registry->addresses.start, address),
						HC_MAX(registry->addresses.end, address + 1)};
	registry->farthest = HC_MAX(registry->farthest, class.private_size);
}

static void read_tree(struct registry *registry, uint64_t root)
{
	const struct hc_mem *mem = registry->heap->mem;
	HC_FREE_VEC hc_u64s nodes = {0};

	HC_PUSH(&nodes, root);
	for (size_t i = 0; i < nodes.count; i++) {
		uint64_t node = nodes.items[i], children = node_word(registry, node, CHILDREN);
		// The count and a word of flags come just before the children.
		uint64_t count =
			hc_mem_peek32(mem, node + registry->self - (uint64_t)-CHILDREN * mem->word -
						   2 * sizeof(uint32_t));
		add_class(registry, node);
		for (uint64_t child = 0; child < count && nodes.count < MOST_TYPES; child++) {
			uint64_t type = hc_mem_peek(mem, children + child * mem->word);
			if (node_word(registry, type, 0) != type || !type)
				break;
			HC_PUSH(&nodes, type);
		}
	}
}

// NULL unless a live instance lies at the offset.
static const struct class *instance_at(const struct registry *registry,
				       const struct hc_allocation *block, uint64_t offset)
{
	const struct hc_heap *heap = registry->heap;
	uint64_t word = hc_allocation_word(heap, block, offset);
	const uint64_t *index = hc_range_has(registry->addresses, word)
					? hc_map_find(&registry->by_address, word)
					: NULL;
	uint32_t references = index ? hc_allocation_word(heap, block, offset + heap->mem->word) : 0;

	return references && references < MOST_REFERENCES ? &registry->classes.items[*index] : NULL;
}

// A slab is named only where all its instances, and at least two, are of one class.
static uint32_t judge_slab(const struct registry *registry, const struct hc_allocation *block)
{
	const struct class *only = NULL;
	uint64_t last = 0, count = 0;

	for (uint64_t at = 0; at < HC_MIN(block->size, FARTHEST_IN_SLAB);
	     at += registry->heap->mem->word) {
		const struct class *class = instance_at(registry, block, at);
		if (!class)
			continue;
		if (only && (class != only || at - last < class->size + class->private_size))
			return 0;
		only = class;
		last = at;
		count++;
	}
	return count > 1 ? only->slab_label : 0;
}

static uint32_t judge(const void *context, const struct hc_allocation *block)
{
	enum {
		SMALLEST_SLAB = 128,
		SLAB_HEADER = 32
	};
	const struct registry *registry = context;
	uint64_t step = 2 * (uint64_t)registry->heap->mem->word;

	for (uint64_t at = 0; at <= registry->farthest && at < block->size; at += step) {
		const struct class *class = instance_at(registry, block, at);
		if (class && class->private_size == at &&
		    hc_request_fits(registry->heap, block, at + class->size))
			return class->label;
	}
	return block->address % SMALLEST_SLAB || block->size + SLAB_HEADER < SMALLEST_SLAB
		       ? 0
		       : judge_slab(registry, block);
}

// A class, a count of references and the instance's attached data.
static bool wants_size(const void *context, uint64_t size)
{
	const struct registry *registry = context;

	return size / registry->heap->mem->word >= 3;
}

void hc_name_gobjects(struct hc_naming *naming)
{
	const struct hc_core *core = naming->roots->process->core;
	const struct hc_module *gobject = find_module(core, "libgobject-2.0");
	const struct hc_module *glib = gobject ? find_module(core, "libglib-2.0") : NULL;
	struct registry registry = {naming, naming->heap, .addresses = {UINT64_MAX, 0}};
	uint64_t root = glib ? find_root(&registry, gobject, glib) : 0;

	if (root)
		read_tree(&registry, root);
	if (registry.classes.count)
		hc_name_untyped_blocks(naming,
				       (struct hc_block_judge){judge, wants_size, &registry});
	free(registry.classes.items);
	hc_map_deinit(&registry.by_address);
}
