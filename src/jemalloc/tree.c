// Finds and walks the radix tree.
//
// Any word among a module's variables may point at a node of the tree. It does if an entry below it
// leads to an extent whose own address selects that entry. The address's high bits then give the
// word's place in the root, and all other words of such a root must be nodes too, or null.
#include "jemalloc/state.h"

#include <heapcore/util/work.h>

enum {
	NODE_ALIGNMENT = 64,
	ENTRIES_TRIED = 8,
	MOST_PROBES = 1 << 16
};

// The width of addresses is that of the machine that built it, and the page size is an option.
static const struct hc_je_geometry wide_geometries[] = {
	{12, 2, {18, 18}, 8},	   {12, 3, {15, 15, 15}, 16}, {16, 2, {16, 16}, 8},
	{16, 3, {13, 14, 14}, 16}, {14, 2, {17, 17}, 8},      {14, 3, {14, 14, 15}, 16},
};
static const struct hc_je_geometry narrow_geometries[] = {{12, 2, {10, 10}, 8},
							  {12, 2, {10, 10}, 12}};

static unsigned shift_of(const struct hc_je_geometry *geometry, unsigned level)
{
	unsigned shift = geometry->page_shift;

	while (++level < geometry->levels)
		shift += geometry->bits[level];
	return shift;
}

static uint64_t index_at(const struct hc_je_geometry *geometry, unsigned level, uint64_t address)
{
	return address >> shift_of(geometry, level) & ((1U << geometry->bits[level]) - 1);
}

static unsigned entry_size(const struct hc_mem *mem, const struct hc_je_geometry *geometry,
			   unsigned level)
{
	return level + 1 == geometry->levels ? geometry->entry_size : mem->word;
}

static struct hc_range node_range(const struct hc_mem *mem, const struct hc_je_geometry *geometry,
				  unsigned level, uint64_t node)
{
	return (struct hc_range){
		node, node + ((uint64_t)entry_size(mem, geometry, level) << geometry->bits[level])};
}

// An entry of one word has the size class above the pointer, and flags below it.
static bool read_extent(const struct hc_mem *mem, const struct hc_je_geometry *geometry,
			uint64_t entry, struct hc_je_extent *out)
{
	if (geometry->entry_size == mem->word)
		entry &= ((1ULL << 48) - 1) & ~(uint64_t)(NODE_ALIGNMENT - 1);
	const uint8_t *bytes = hc_mem_view(mem, entry, HC_JE_ADDRESS_AT + 2 * mem->word);

	if (!bytes)
		return false;
	*out = (struct hc_je_extent){
		entry, hc_load(bytes, 8), hc_load(bytes + HC_JE_ADDRESS_AT, mem->word),
		hc_align_down(hc_load(bytes + HC_JE_ADDRESS_AT + mem->word, mem->word),
			      1U << geometry->page_shift)};
	return out->address && out->size && out->address + out->size > out->address;
}

// The next entry of a node that is not null, with its number.
static bool next_entry(struct hc_words *words, uint64_t node, unsigned size, uint64_t *index)
{
	while (hc_words_next(words)) {
		if (words->value && (words->address - node) % size == 0) {
			*index = (words->address - node) / size;
			return true;
		}
	}
	return false;
}

enum probe {
	NO_NODE,
	EMPTY_NODE,
	NODE
};

// For a node, `*covered` is an address that it covers.
static enum probe probe_leaf(const struct hc_mem *mem, const struct hc_je_geometry *geometry,
			     uint64_t leaf, uint64_t *covered)
{
	unsigned level = geometry->levels - 1, tried = 0;
	struct hc_words words = {.mem = mem, .rest = node_range(mem, geometry, level, leaf)};
	struct hc_je_extent extent;
	uint64_t index;

	if (leaf % NODE_ALIGNMENT || !hc_mem_view(mem, leaf, hc_range_size(words.rest)))
		return NO_NODE;
	while (tried < ENTRIES_TRIED && next_entry(&words, leaf, geometry->entry_size, &index)) {
		// A cleared entry of one word keeps a size class.
		if (geometry->entry_size == mem->word && !(words.value << 16))
			continue;
		tried++;
		if (!read_extent(mem, geometry, words.value, &extent))
			continue;
		uint64_t start = hc_align_down(extent.address, 1U << geometry->page_shift);
		*covered =
			index_at(geometry, level, start) == index ? start : start + extent.size - 1;
		if (index_at(geometry, level, *covered) == index)
			return NODE;
	}
	return tried ? NO_NODE : EMPTY_NODE;
}

// The same for what a word of the root points at.
static enum probe probe_child(const struct hc_mem *mem, const struct hc_je_geometry *geometry,
			      uint64_t node, uint64_t *covered)
{
	struct hc_words words = {.mem = mem, .rest = node_range(mem, geometry, 1, node)};
	uint64_t index;

	if (geometry->levels == 2)
		return probe_leaf(mem, geometry, node, covered);
	if (node % NODE_ALIGNMENT || !hc_mem_view(mem, node, hc_range_size(words.rest)))
		return NO_NODE;
	for (unsigned tried = 0;
	     tried < ENTRIES_TRIED && next_entry(&words, node, mem->word, &index); tried++) {
		enum probe leaf = probe_leaf(mem, geometry, words.value, covered);
		if (leaf != EMPTY_NODE)
			return leaf == NODE && index_at(geometry, 1, *covered) == index ? NODE
											: NO_NODE;
	}
	return EMPTY_NODE;
}

static bool is_root(const struct hc_mem *mem, const struct hc_je_copy *copy, unsigned *probes)
{
	struct hc_words words = {.mem = mem, .rest = copy->root};
	uint64_t index, covered;

	if (!hc_range_has(copy->module->data, copy->root.start) ||
	    copy->root.end > copy->module->data.end)
		return false;
	while (next_entry(&words, copy->root.start, mem->word, &index)) {
		enum probe child = probe_child(mem, &copy->geometry, words.value, &covered);
		if (++*probes > MOST_PROBES || child == NO_NODE ||
		    (child == NODE && index_at(&copy->geometry, 0, covered) != index))
			return false;
	}
	return true;
}

bool hc_je_find_tree(const struct hc_slabs *slabs, struct hc_je_copy *copy)
{
	const struct hc_mem *mem = slabs->mem;
	const struct hc_je_geometry *geometries =
		mem->word == 8 ? wide_geometries : narrow_geometries;
	size_t count = mem->word == 8 ? HC_LENGTH(wide_geometries) : HC_LENGTH(narrow_geometries);
	struct hc_words words = {.mem = mem, .rest = copy->module->data};
	unsigned probes = 0;
	uint64_t covered;

	while (probes < MOST_PROBES && hc_words_next(&words)) {
		if (!words.value || words.value % NODE_ALIGNMENT ||
		    !hc_slabs_is_anonymous(slabs, words.value))
			continue;
		for (size_t i = 0; i < count; i++) {
			enum probe child = probe_child(mem, &geometries[i], words.value, &covered);
			// Zeros take long to tell from a node, so there is a limit to them.
			probes += child == EMPTY_NODE ? MOST_PROBES >> 10 : 0;
			if (child != NODE)
				continue;
			copy->geometry = geometries[i];
			copy->root = node_range(
				mem, &geometries[i], 0,
				words.address - index_at(&geometries[i], 0, covered) * mem->word);
			if (is_root(mem, copy, &probes))
				return true;
		}
	}
	return false;
}

// Entries within an extent may be stale, so each counts only on its extent's first page.
static void list_leaf(const struct hc_mem *mem, const struct hc_je_geometry *geometry,
		      struct hc_range leaf, uint64_t base, hc_je_extents *out)
{
	struct hc_words words = {.mem = mem, .rest = leaf};
	struct hc_je_extent extent;
	uint64_t index, previous = 0;

	while (next_entry(&words, leaf.start, geometry->entry_size, &index)) {
		if (words.value != previous && read_extent(mem, geometry, words.value, &extent) &&
		    extent.address >> geometry->page_shift ==
			    (base >> geometry->page_shift) + index) {
			HC_PUSH(out, extent);
			previous = words.value;
		}
	}
}

struct tree_node {
	uint64_t address, base; // the second is the first address that it covers
};

void hc_je_list_extents(struct hc_slabs *slabs, const struct hc_je_copy *copy, hc_je_extents *out)
{
	const struct hc_je_geometry *geometry = &copy->geometry;
	const struct hc_mem *mem = slabs->mem;
	HC_FREE_VEC HC_VEC(struct tree_node) nodes = {0};
	uint64_t budget = hc_mem_present(mem, (struct hc_range){0, UINT64_MAX}), index;
	size_t next = 0;

	HC_PUSH(&nodes, {copy->root.start, 0});
	for (unsigned level = 0; level < geometry->levels; level++) {
		for (size_t end = nodes.count; next < end && !hc_cancelled(); next++) {
			struct tree_node node = nodes.items[next];
			struct hc_range range = node_range(mem, geometry, level, node.address);
			struct hc_words words = {.mem = mem, .rest = range};
			// Sound nodes never overlap, which bounds the work in a damaged tree.
			if (hc_range_size(range) > budget) {
				slabs->mismatches++;
				return;
			}
			budget -= hc_range_size(range);
			slabs->mismatches += hc_mem_present(mem, range) < hc_range_size(range);
			if (level)
				HC_PUSH(&slabs->records, range);
			if (level + 1 == geometry->levels)
				list_leaf(mem, geometry, range, node.base, out);
			else
				while (next_entry(&words, node.address, mem->word, &index))
					HC_PUSH(&nodes,
						{words.value,
						 node.base + (index << shift_of(geometry, level))});
		}
	}
}
