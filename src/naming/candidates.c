// The structs that a block of some size may be, and what live blocks of each look like.
#include "naming/spread.h"

#include <heapcore/util/text.h>

enum {
	LARGEST_CANDIDATE = 1 << 20,
	MOST_SIZES = 4096,
	STUDIED_BLOCKS = 256, // of each role
	STUDIED_WORDS = 32
};

enum word_class {
	WORD_SMALL = 1,
	WORD_PAIR = 2, // of small halves
	WORD_TEXT = 4,
	WORD_ADDRESS = 8,
	WORD_OTHER = 16,
	WORD_ZERO = 32,
};

struct profile {
	struct hc_layout *type;
	uint8_t classes[STUDIED_WORDS];
};

struct hc_candidates {
	HC_VEC(hc_candidate_list) lists;
	struct hc_map lists_by_size;
	HC_VEC(struct profile) profiles;
	struct hc_map profiles_by_type;
	hc_candidate_list none;
};

static void forget_lists(struct hc_candidates *candidates)
{
	HC_EACH(list, &candidates->lists)
		free(list->items);
	candidates->lists.count = 0;
	hc_map_deinit(&candidates->lists_by_size);
	candidates->lists_by_size = (struct hc_map){0};
}

void hc_candidates_destroy(struct hc_candidates *candidates)
{
	if (!candidates)
		return;
	forget_lists(candidates);
	free(candidates->lists.items);
	free(candidates->profiles.items);
	hc_map_deinit(&candidates->profiles_by_type);
	free(candidates);
}

static struct hc_candidates *candidates_of(struct hc_dwarf *dwarf)
{
	if (!dwarf->candidates)
		dwarf->candidates = HC_NEW(struct hc_candidates);
	return dwarf->candidates;
}

// The standard libraries have thousands of helper structs that never get a block of their own.
static bool is_programs_own(const struct hc_definition *entry, unsigned word)
{
	static const char *const libraries[] = {
		"std::",   "__gnu_cxx::",      "core::",       "alloc::",
		"gimli::", "hashbrown::",      "addr2line::",  "object::",
		"libc::",  "rustc_demangle::", "miniz_oxide::"};

	if (hc_starts_with(entry->name, "RcInner<") || hc_starts_with(entry->name, "RcBox<") ||
	    hc_starts_with(entry->name, "ArcInner<"))
		return entry->size > 2 * word; // unlike one of a slice or a trait object
	for (size_t i = 0; i < HC_LENGTH(libraries); i++)
		if (hc_starts_with(entry->scope, libraries[i]))
			return false;
	return !strchr("&*({<", entry->name[0]) && !hc_starts_with(entry->name, "__") &&
	       !strstr(entry->name, "__va_list") && !hc_starts_with(entry->name, "alloc::") &&
	       !hc_starts_with(entry->name, "_IO_");
}

// A Rust enum's cases are structs inside it, and of its size.
static bool is_case(struct hc_dwarf *dwarf, const struct hc_layout *type)
{
	const char *last = strrchr(type->key, ':');

	if (type->language != HC_LANGUAGE_RUST || !last || last == type->key ||
	    hc_ends_with(type->key, ">"))
		return false;
	HC_FREE char *scope = hc_strndup(type->key, last - 1 - type->key);
	return hc_catalog_find(&dwarf->catalog, type->index->module, scope);
}

static void offer(struct hc_dwarf *dwarf, hc_candidate_list *list, struct hc_map *listed,
		  struct hc_layout *type)
{
	if (type->form != HC_FORM_STRUCT || (*hc_map_at(listed, (uintptr_t)type))++)
		return;
	const struct hc_plan *plan = hc_plan(dwarf, type);
	bool is_live = hc_map_find(&dwarf->candidates->profiles_by_type, (uintptr_t)type);
	if (plan->is_polymorphic || is_case(dwarf, type))
		return;
	HC_PUSH(list, {type, is_live});
	// A struct that only wraps a container looks just like that container.
	const struct hc_slot *slot = plan->slots.items;
	if (!is_live && plan->slots.count == 1 && slot->kind == HC_SLOT_CONTAINER &&
	    slot->type->size == type->size)
		offer(dwarf, list, listed, slot->type);
}

static void list_candidates(struct hc_dwarf *dwarf, const struct hc_allocation *block,
			    hc_candidate_list *list)
{
	HC_AUTO_MAP listed = {0};

	HC_EACH(profile, &dwarf->candidates->profiles) {
		const struct hc_plan *plan = hc_plan(dwarf, profile->type);
		if (!hc_module_is_glibc(profile->type->index->module) &&
		    (plan->tail ? plan->tail_offset <= block->size
				: hc_fit(block, profile->type->size) >= HC_FIT_LOOSE))
			offer(dwarf, list, &listed, profile->type);
	}
	HC_EACH(module, &dwarf->catalog.core->modules) {
		if (hc_module_is_glibc(module))
			continue;
		struct hc_index *index = hc_catalog_index(&dwarf->catalog, module);
		HC_EACH(entry, &index->definitions)
			if (hc_fit(block, entry->size) >= HC_FIT_LOOSE &&
			    is_programs_own(entry, dwarf->mem->word))
				offer(dwarf, list, &listed,
				      hc_layout_of(&dwarf->catalog, index, &entry->die));
	}
}

const hc_candidate_list *hc_candidates_for(struct hc_dwarf *dwarf,
					   const struct hc_allocation *block)
{
	struct hc_candidates *candidates = candidates_of(dwarf);
	const uint64_t *known = hc_map_find(&candidates->lists_by_size, block->size);

	if (known)
		return &candidates->lists.items[*known];
	if (block->size > LARGEST_CANDIDATE || candidates->lists.count >= MOST_SIZES)
		return &candidates->none;
	*hc_map_at(&candidates->lists_by_size, block->size) = candidates->lists.count;
	HC_PUSH(&candidates->lists, {0});
	list_candidates(dwarf, block, &HC_LAST(&candidates->lists));
	return &HC_LAST(&candidates->lists);
}

static enum word_class classify(struct hc_dwarf *dwarf, const struct hc_allocation *block,
				uint64_t offset)
{
	const uint64_t small = 1 << 24;
	uint64_t value = hc_allocation_word(dwarf->heap, block, offset);
	struct hc_object place = hc_object_of(block, offset);

	if (value < small)
		return value ? WORD_SMALL : WORD_ZERO;
	if ((uint32_t)value < small && value >> 32 < small && !hc_mem_segment(dwarf->mem, value))
		return WORD_PAIR;
	if (hc_text_length(dwarf, &place, 4) == 4)
		return WORD_TEXT;
	return hc_mem_segment(dwarf->mem, value) ? WORD_ADDRESS : WORD_OTHER;
}

// The words that are always set: numbers, and where text begins.
static uint32_t telling_words(struct hc_dwarf *dwarf, struct hc_layout *type)
{
	const struct hc_plan *plan = hc_plan(dwarf, type);
	uint32_t words = plan->number_words;
	unsigned word = dwarf->mem->word;

	HC_EACH(slot, &plan->slots)
		if (slot->kind == HC_SLOT_TEXT && slot->offset / word < STUDIED_WORDS)
			words |= 1U << slot->offset / word;
	return words;
}

static void study(struct hc_dwarf *dwarf, const struct hc_allocation *block, struct hc_layout *type)
{
	struct hc_candidates *candidates = dwarf->candidates;
	uint64_t *number = hc_map_at(&candidates->profiles_by_type, (uintptr_t)type);

	if (!*number) {
		HC_PUSH(&candidates->profiles, {.type = type});
		*number = candidates->profiles.count;
	}
	uint32_t words = telling_words(dwarf, type) | (uint32_t)hc_plan(dwarf, type)->pointer_words;
	for (uint32_t rest = words; rest; rest &= rest - 1) {
		unsigned at = __builtin_ctz(rest);
		candidates->profiles.items[*number - 1].classes[at] |=
			classify(dwarf, block, at * dwarf->mem->word);
	}
}

void hc_candidates_study_live(struct hc_dwarf *dwarf)
{
	HC_FREE uint32_t *seen = hc_alloc(dwarf->roles.count, sizeof(*seen));

	forget_lists(candidates_of(dwarf));
	for (size_t id = 0; id < dwarf->heap->count; id++) {
		uint32_t number = dwarf->role_of[id];
		const struct hc_role *role = &dwarf->roles.items[number];
		if (role->shape != HC_SHAPE_OBJECT || role->offset || role->is_dynamic ||
		    role->type->form != HC_FORM_STRUCT || seen[number] == STUDIED_BLOCKS)
			continue;
		seen[number]++;
		struct hc_allocation block = hc_heap_get(dwarf->heap, id);
		study(dwarf, &block, role->type);
	}
}

enum hc_likeness hc_likeness_to_live(struct hc_dwarf *dwarf, const struct hc_allocation *block,
				     struct hc_layout *type)
{
	const uint64_t *number = hc_map_find(&dwarf->candidates->profiles_by_type, (uintptr_t)type);
	enum hc_likeness likeness = number ? HC_NO_DIFFERENCE : HC_UNLIKE;

	for (uint32_t rest = telling_words(dwarf, type); number && rest; rest &= rest - 1) {
		unsigned at = __builtin_ctz(rest);
		unsigned seen = dwarf->candidates->profiles.items[*number - 1].classes[at];
		enum word_class own = classify(dwarf, block, at * dwarf->mem->word);
		if (own != WORD_ZERO && seen & own)
			likeness = HC_ALIKE;
		else if (own != WORD_ZERO && !(own == WORD_SMALL && seen & (WORD_ZERO | WORD_PAIR)))
			return HC_UNLIKE;
	}
	return likeness;
}

bool hc_has_nulls_like_live(struct hc_dwarf *dwarf, const struct hc_allocation *block,
			    struct hc_layout *type)
{
	const uint64_t *number = hc_map_find(&dwarf->candidates->profiles_by_type, (uintptr_t)type);

	for (uint32_t rest = hc_plan(dwarf, type)->pointer_words; number && rest;
	     rest &= rest - 1) {
		unsigned at = __builtin_ctz(rest);
		unsigned seen = dwarf->candidates->profiles.items[*number - 1].classes[at];
		if (!(seen &
		      (hc_allocation_word(dwarf->heap, block, at * dwarf->mem->word) ? ~WORD_ZERO
										     : WORD_ZERO)))
			return false;
	}
	return number;
}
