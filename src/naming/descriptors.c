// C's way of inheritance: a base struct points to a static descriptor of the real type, as a
// PyObject does to PyList_Type. Where the descriptor's name and the base's make up the name of a
// struct that starts with that base (PyList + Object, or file_ops and stream for file_stream), the
// descriptor serves as a vtable does in C++.
#include "naming/spread.h"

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

static struct hc_layout *find_named(struct hc_dwarf *dwarf, struct hc_index *index, uint64_t hash,
				    const struct hc_layout *base)
{
	const uint64_t *position = hc_map_find(&dwarf->descriptors->by_plain_name, hash);
	struct hc_layout *type = position ? hc_layout_of(&dwarf->catalog, index,
							 &index->definitions.items[*position].die)
					  : NULL;

	return type && type != base && hc_layout_contains(&dwarf->catalog, type, 0, base) ? type
											  : NULL;
}

static struct hc_layout *match_names(struct hc_dwarf *dwarf, const struct hc_layout *base,
				     uint64_t descriptor)
{
	struct hc_symbol symbol;

	if (!hc_binaries_symbol(dwarf->catalog.binaries, descriptor, &symbol) ||
	    symbol.range.start != descriptor || !strrchr(symbol.name, '_'))
		return NULL;
	struct hc_index *index =
		hc_catalog_index(&dwarf->catalog, hc_core_module(dwarf->catalog.core, descriptor));
	const char *stem = symbol.name, *base_name = strrchr(base->name, ' ')
							     ? strrchr(base->name, ' ') + 1
							     : base->name;
	size_t stem_length = strrchr(stem, '_') - stem,
	       base_length = strnlen(base_name, LONGEST_NAME);
	uint64_t after_stem = hash_plainly((uintptr_t)index, stem, stem_length);

	list_names(dwarf->descriptors, index);
	struct hc_layout *found =
		find_named(dwarf, index,
			   hash_plainly(hash_plainly((uintptr_t)index, base_name, base_length),
					stem, stem_length),
			   base);
	for (size_t skipped = 0; !found && skipped <= base_length; skipped++)
		found = find_named(
			dwarf, index,
			hash_plainly(after_stem, base_name + skipped, base_length - skipped), base);
	return found;
}

static struct hc_layout *derived_type(struct hc_dwarf *dwarf, struct family family,
				      uint64_t descriptor)
{
	if (descriptor < HC_PAGE || hc_heap_region(dwarf->heap, descriptor) ||
	    !hc_core_module(dwarf->catalog.core, descriptor))
		return NULL;
	uint64_t key = hc_hash_mix(hc_hash_mix(family.offset, (uintptr_t)family.base), descriptor);
	const uint64_t *known = hc_map_find(&dwarf->descriptors->derived, key);
	if (known)
		return (struct hc_layout *)(uintptr_t)*known;
	struct hc_layout *type = match_names(dwarf, family.base, descriptor);
	*hc_map_at(&dwarf->descriptors->derived, key) = (uintptr_t)type;
	return type;
}

static bool take(struct hc_dwarf *dwarf, const struct hc_allocation *block, uint64_t offset,
		 struct hc_layout *type, enum hc_tier tier)
{
	struct hc_role role = {HC_SHAPE_PART, tier, type, .offset = offset};

	if (type->size > block->size - offset)
		return false;
	if (!offset && (hc_plan(dwarf, type)->tail || hc_fit(block, type->size) >= HC_FIT_LOOSE))
		role.shape = HC_SHAPE_OBJECT;
	hc_take_object(dwarf, block, hc_role_add(dwarf, role));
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

bool hc_take_by_descriptor(struct hc_dwarf *dwarf, const struct hc_allocation *block,
			   const struct hc_role *part)
{
	const struct hc_plan *plan = hc_plan(dwarf, part->type);

	if (part->type->language == HC_LANGUAGE_RUST || part->type->form != HC_FORM_STRUCT)
		return false;
	if (!dwarf->descriptors)
		dwarf->descriptors = HC_NEW(struct hc_descriptors);
	for (size_t i = 0;
	     i < plan->slots.count && plan->slots.items[i].offset < FARTHEST_DESCRIPTOR; i++) {
		const struct hc_slot *slot = &plan->slots.items[i];
		if (slot->kind != HC_SLOT_POINTER || slot->type->form != HC_FORM_STRUCT)
			continue;
		struct family family = {part->type, slot->offset};
		struct hc_layout *type = derived_type(
			dwarf, family,
			hc_allocation_word(dwarf->heap, block, part->offset + slot->offset));
		if (type &&
		    take(dwarf, block, part->offset, type, HC_MAX(part->tier, HC_TIER_LIKELY))) {
			remember(dwarf->descriptors, family);
			return true;
		}
	}
	return false;
}

// Tells a base from other places that keep a descriptor's address, such as a table of them.
static bool is_base(struct hc_dwarf *dwarf, uint64_t address, struct hc_layout *base)
{
	struct hc_object object = hc_object_at(dwarf, address, base->size);

	for (uint64_t rest = hc_plan(dwarf, base)->number_words; rest; rest &= rest - 1)
		if (hc_mem_segment(dwarf->mem,
				   hc_mem_peek(dwarf->mem,
					       address + __builtin_ctzll(rest) * dwarf->mem->word)))
			return false;
	return hc_is_plausible(dwarf, &object, base);
}

static void sweep_blocks(struct hc_dwarf *dwarf, struct family family)
{
	HC_EACH_ALLOCATION(block, dwarf->heap, dwarf->heap->used, 0, dwarf->heap->count) {
		if (dwarf->role_of[block.id] != HC_NO_ROLE || hc_cancelled())
			continue;
		for (uint64_t offset = 0; offset <= LONGEST_HEADER && offset < block.size;
		     offset += dwarf->mem->word) {
			struct hc_layout *type = derived_type(
				dwarf, family,
				hc_allocation_word(dwarf->heap, &block, offset + family.offset));
			if (type && is_base(dwarf, block.address + offset, family.base) &&
			    take(dwarf, &block, offset, type, HC_TIER_GUESS))
				break;
		}
		hc_finish_tasks(dwarf);
	}
}

// A runtime keeps its small objects in mappings of its own, and they own blocks too.
static void sweep_range(struct hc_dwarf *dwarf, struct family family, struct hc_range range)
{
	struct hc_words words = {.mem = dwarf->mem, .rest = range};

	while (hc_words_next(&words)) {
		struct hc_layout *type = derived_type(dwarf, family, words.value);
		uint64_t address = words.address - family.offset;
		if (!type || !is_base(dwarf, address, family.base))
			continue;
		if (hc_cancelled())
			return;
		struct hc_object object = hc_object_at(dwarf, address, type->size);
		hc_scan_doubtful(dwarf, &object, type, 1, HC_TIER_GUESS);
		hc_finish_tasks(dwarf);
	}
}

void hc_sweep_for_descriptors(struct hc_dwarf *dwarf)
{
	for (size_t i = 0; dwarf->descriptors && i < dwarf->descriptors->families.count; i++) {
		struct family family = dwarf->descriptors->families.items[i];
		sweep_blocks(dwarf, family);
		HC_EACH(root, &dwarf->types->roots->ranges)
			if (root->kind == HC_ROOT_OTHER)
				sweep_range(dwarf, family, root->range);
		hc_resolve_parts(dwarf);
	}
}
