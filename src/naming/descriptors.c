// C's way of inheritance: a base struct points to a static descriptor of the real type, as a
// PyObject does to PyList_Type. Where the descriptor's name and the base's make up the name of a
// struct that starts with that base (PyList + Object, or file_ops and stream for file_stream), the
// descriptor serves as a vtable does in C++.
#include "naming/descriptors.h"

#include "naming/evidence.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#include <ctype.h>

enum {
	FARTHEST_DESCRIPTOR = 32, // from the start of the base
	LONGEST_HEADER = 64,	  // that an allocator on top of malloc puts before an object
	MOST_FAMILIES = 8,
	LONGEST_NAME = 128
};

struct family {
	struct hc_layout *base;
	uint64_t offset; // of the pointer to the descriptor
};

struct hc_descriptors {
	HC_VEC(struct family) families;
	struct hc_map derived; // for a family and a descriptor: the layout's address, or 0
	struct hc_map by_plain_name, listed_indexes;
};

void hc_descriptors_destroy(struct hc_descriptors *descriptors)
{
	if (!descriptors)
		return;
	free(descriptors->families.items);
	hc_map_deinit(&descriptors->derived);
	hc_map_deinit(&descriptors->by_plain_name);
	hc_map_deinit(&descriptors->listed_indexes);
	free(descriptors);
}

// Continues a hash that ignores case, underscores and a final "_t" or "_s".
static uint64_t hash_plainly(uint64_t hash, const char *name, size_t length)
{
	if (length > 2 && name[length - 2] == '_' && strchr("ts", name[length - 1]))
		length -= 2;
	for (size_t i = 0; i < length; i++)
		if (name[i] != '_')
			hash = hc_hash_mix(hash, tolower((unsigned char)name[i]));
	return hash;
}

static void list_names(struct hc_descriptors *descriptors, struct hc_index *index)
{
	if ((*hc_map_at(&descriptors->listed_indexes, (uintptr_t)index))++)
		return;
	HC_EACH(entry, &index->definitions) {
		const char *name = hc_index_typedef_name(index, &entry->die) ?: entry->name;
		*hc_map_at(&descriptors->by_plain_name,
			   hash_plainly((uintptr_t)index, name, strlen(name))) =
			entry - index->definitions.items;
	}
}

static struct hc_layout *find_named(struct hc_flow *flow, struct hc_index *index, uint64_t hash,
				    const struct hc_layout *base)
{
	const uint64_t *position = hc_map_find(&flow->descriptors->by_plain_name, hash);
	struct hc_layout *type = position ? hc_layout_of(flow->catalog, index,
							 &index->definitions.items[*position].die)
					  : NULL;

	return type && type != base && hc_layout_contains(flow->catalog, type, 0, base) ? type
											: NULL;
}

static struct hc_layout *match_names(struct hc_flow *flow, const struct hc_layout *base,
				     uint64_t descriptor)
{
	struct hc_symbol symbol;

	if (!hc_binaries_symbol(flow->catalog->binaries, descriptor, &symbol) ||
	    symbol.range.start != descriptor || !strrchr(symbol.name, '_'))
		return NULL;
	struct hc_index *index =
		hc_catalog_index(flow->catalog, hc_core_module(flow->catalog->core, descriptor));
	const char *stem = symbol.name, *base_name = strrchr(base->name, ' ')
							     ? strrchr(base->name, ' ') + 1
							     : base->name;
	size_t stem_length = strrchr(stem, '_') - stem,
	       base_length = strnlen(base_name, LONGEST_NAME);
	uint64_t after_stem = hash_plainly((uintptr_t)index, stem, stem_length);

	list_names(flow->descriptors, index);
	struct hc_layout *found =
		find_named(flow, index,
			   hash_plainly(hash_plainly((uintptr_t)index, base_name, base_length),
					stem, stem_length),
			   base);
	for (size_t skipped = 0; !found && skipped <= base_length; skipped++)
		found = find_named(
			flow, index,
			hash_plainly(after_stem, base_name + skipped, base_length - skipped), base);
	return found;
}

static struct hc_layout *derived_type(struct hc_flow *flow, struct family family,
				      uint64_t descriptor)
{
	if (descriptor < HC_PAGE || hc_heap_region(flow->heap, descriptor) ||
	    !hc_core_module(flow->catalog->core, descriptor))
		return NULL;
	uint64_t key = hc_hash_mix(hc_hash_mix(family.offset, (uintptr_t)family.base), descriptor);
	const uint64_t *known = hc_map_find(&flow->descriptors->derived, key);
	if (known)
		return (struct hc_layout *)(uintptr_t)*known;
	struct hc_layout *type = match_names(flow, family.base, descriptor);
	*hc_map_at(&flow->descriptors->derived, key) = (uintptr_t)type;
	return type;
}

static bool take(struct hc_flow *flow, const struct hc_allocation *block, uint64_t offset,
		 struct hc_layout *type, enum hc_tier tier)
{
	struct hc_role role = {HC_ROLE_INNER, tier, .type = type, .offset = offset};

	if (type->size > block->size - offset)
		return false;
	if (!offset && (hc_layout_plan(flow->catalog, type)->tail ||
			hc_request_fit(flow->heap, block, type->size) >= HC_FIT_LOOSE))
		role.kind = HC_ROLE_OBJECT;
	hc_flow_take_object(flow, block, hc_role_add(flow->naming, role));
	return true;
}

static void remember(struct hc_descriptors *descriptors, struct family family)
{
	HC_EACH(known, &descriptors->families)
		if (known->base == family.base && known->offset == family.offset)
			return;
	if (descriptors->families.count < MOST_FAMILIES)
		HC_PUSH(&descriptors->families, family);
}

bool hc_take_by_descriptor(struct hc_flow *flow, const struct hc_allocation *block,
			   const struct hc_role *base)
{
	const struct hc_scan_plan *plan = hc_layout_plan(flow->catalog, base->type);

	if (base->type->language == HC_LANGUAGE_RUST || base->type->form != HC_FORM_STRUCT)
		return false;
	if (!flow->descriptors)
		flow->descriptors = HC_NEW(struct hc_descriptors);
	for (size_t i = 0;
	     i < plan->slots.count && plan->slots.items[i].offset < FARTHEST_DESCRIPTOR; i++) {
		const struct hc_slot *slot = &plan->slots.items[i];
		if (slot->kind != HC_SLOT_POINTER || slot->type->form != HC_FORM_STRUCT)
			continue;
		struct family family = {base->type, slot->offset};
		struct hc_layout *type = derived_type(
			flow, family,
			hc_allocation_word(flow->heap, block, base->offset + slot->offset));
		if (type &&
		    take(flow, block, base->offset, type, HC_MAX(base->tier, HC_TIER_LIKELY))) {
			remember(flow->descriptors, family);
			return true;
		}
	}
	return false;
}

// Tells a base from other places that keep a descriptor's address, such as a table of them.
static bool is_base(struct hc_flow *flow, uint64_t address, struct hc_layout *base)
{
	struct hc_object object = hc_object_at(flow->mem, address, base->size);

	for (uint64_t rest = hc_layout_plan(flow->catalog, base)->number_words; rest;
	     rest &= rest - 1)
		if (hc_mem_segment(flow->mem,
				   hc_mem_peek(flow->mem,
					       address + __builtin_ctzll(rest) * flow->mem->word)))
			return false;
	return hc_is_plausible(flow->naming, &object, base);
}

static void sweep_blocks(struct hc_flow *flow, struct family family)
{
	HC_EACH_ALLOCATION(block, flow->heap, flow->naming->scope, 0, flow->heap->count) {
		hc_block_fetch_ahead(&block);
		if (hc_role_of(flow->naming, block.id) != flow->naming->typing->none ||
		    hc_cancelled())
			continue;
		for (uint64_t offset = 0; offset <= LONGEST_HEADER && offset < block.size;
		     offset += flow->mem->word) {
			struct hc_layout *type = derived_type(
				flow, family,
				hc_allocation_word(flow->heap, &block, offset + family.offset));
			if (type && is_base(flow, block.address + offset, family.base) &&
			    take(flow, &block, offset, type, HC_TIER_GUESS))
				break;
		}
		hc_flow_finish(flow);
	}
}

// A runtime keeps its small objects in mappings of its own, and they own blocks too.
static void sweep_range(struct hc_flow *flow, struct family family, struct hc_range range)
{
	struct hc_words words = {.mem = flow->mem, .rest = range};

	while (hc_words_next(&words)) {
		struct hc_layout *type = derived_type(flow, family, words.value);
		uint64_t address = words.address - family.offset;
		if (!type || !is_base(flow, address, family.base))
			continue;
		if (hc_cancelled())
			return;
		struct hc_object object = hc_object_at(flow->mem, address, type->size);
		hc_flow_scan_doubtful(flow, &object, type, 1, HC_TIER_GUESS);
		hc_flow_finish(flow);
	}
}

bool hc_sweep_for_descriptors(struct hc_flow *flow, size_t index)
{
	if (!flow->descriptors || index >= flow->descriptors->families.count)
		return false;
	struct family family = flow->descriptors->families.items[index];
	sweep_blocks(flow, family);
	HC_EACH(root, &flow->naming->roots->ranges)
		if (root->kind == HC_ROOT_OTHER)
			sweep_range(flow, family, root->range);
	return true;
}
