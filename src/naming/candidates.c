#include "naming/candidates.h"

#include <heapcore/containers/fit.h>
#include <heapcore/debuginfo/plan.h>
#include <heapcore/util/text.h>

enum {
	LARGEST_CANDIDATE = 1 << 20
};

struct sized_definition {
	uint64_t size;
	struct hc_index *index;
	struct hc_definition *definition;
};

struct hc_candidates {
	const struct hc_naming *naming;
	const struct hc_live_types *live;
	bool has_definitions;
	HC_VEC(struct sized_definition) definitions; // sorted
	HC_VEC(struct hc_candidate_list *) lists;
	struct hc_map lists_by_size;
};

// A candidate, before it has a group.
struct offer {
	uint64_t kind; // equal for lookalikes
	struct hc_layout *type;
	bool is_live;
};

struct offers {
	HC_VEC(struct offer) list;
	struct hc_map listed;
};

struct hc_candidates *hc_candidates_create(const struct hc_naming *naming,
					   const struct hc_live_types *live)
{
	struct hc_candidates *candidates = HC_NEW(struct hc_candidates);

	*candidates = (struct hc_candidates){naming, .live = live};
	return candidates;
}

void hc_candidates_destroy(struct hc_candidates *candidates)
{
	HC_EACH(list, &candidates->lists) {
		free((*list)->types.items);
		free((*list)->groups.items);
		free(*list);
	}
	free(candidates->lists.items);
	free(candidates->definitions.items);
	hc_map_deinit(&candidates->lists_by_size);
	free(candidates);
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
static bool is_case(const struct hc_naming *naming, const struct hc_layout *type)
{
	const char *last = strrchr(type->key, ':');

	if (type->language != HC_LANGUAGE_RUST || !last || last == type->key ||
	    hc_ends_with(type->key, ">"))
		return false;
	HC_FREE char *scope = hc_strndup(type->key, last - 1 - type->key);
	return hc_catalog_find(naming->catalog, type->index->module, scope);
}

static void list_definitions(struct hc_candidates *candidates)
{
	struct hc_catalog *catalog = candidates->naming->catalog;

	candidates->has_definitions = true;
	HC_EACH(module, &catalog->core->modules) {
		if (hc_module_is_glibc(module))
			continue;
		struct hc_index *index = hc_catalog_index(catalog, module);
		HC_EACH(entry, &index->definitions)
			if (entry < index->definitions.items + index->own_definitions &&
			    is_programs_own(entry, catalog->core->arch->word))
				HC_PUSH(&candidates->definitions, {entry->size, index, entry});
	}
	HC_SORT(&candidates->definitions, hc_compare_u64);
}

// All that weighing a block reads of a type. With `is_deep`, of its pointers' targets too.
static uint64_t hash_evidence(struct hc_catalog *catalog, struct hc_layout *type, bool is_deep)
{
	type = hc_layout_complete(catalog, type);
	if (type->form < HC_FORM_STRUCT || type->is_declaration)
		return (uintptr_t)type;
	const struct hc_scan_plan *plan = hc_layout_plan(catalog, type);
	uint64_t hash = hc_hash_mix(hc_hash_mix(type->size, plan->number_words),
				    plan->is_polymorphic | !plan->tail << 1);

	HC_EACH(slot, &plan->slots) {
		uint64_t target = (uintptr_t)slot->type;
		if (slot->kind == HC_SLOT_POINTER && !is_deep)
			target = slot->type->form == HC_FORM_FUNCTION;
		else if (slot->kind == HC_SLOT_POINTER &&
			 slot->offset / catalog->core->arch->word < 64)
			target = hash_evidence(catalog, slot->type, false);
		hash = hc_hash_mix(
			hc_hash_mix(hc_hash_mix(hash, slot->offset << 3 | slot->kind), slot->count),
			target);
	}
	return hash;
}

static void offer(const struct hc_candidates *candidates, struct offers *offers,
		  struct hc_layout *type)
{
	struct hc_catalog *catalog = candidates->naming->catalog;

	if (type->form != HC_FORM_STRUCT || (*hc_map_at(&offers->listed, (uintptr_t)type))++)
		return;
	const struct hc_scan_plan *plan = hc_layout_plan(catalog, type);
	bool is_live = candidates->live && hc_map_find(&candidates->live->by_type, (uintptr_t)type);
	if (plan->is_polymorphic || is_case(candidates->naming, type))
		return;
	HC_PUSH(&offers->list,
		{is_live ? type->number : hash_evidence(catalog, type, true), type, is_live});
	// A struct that only wraps a container looks just like that container.
	const struct hc_slot *slot = plan->slots.items;
	if (!is_live && plan->slots.count == 1 && slot->kind == HC_SLOT_CONTAINER &&
	    slot->type->size == type->size)
		offer(candidates, offers, slot->type);
}

static int by_kind_then_name(const void *left, const void *right)
{
	const struct offer *a = left, *b = right;

	return a->kind != b->kind ? HC_COMPARE(a->kind, b->kind)
				  : strcmp(a->type->name, b->type->name);
}

// The words at which two lookalikes point to different types.
static uint64_t differing_words(const struct hc_layout *a, const struct hc_layout *b, unsigned word)
{
	uint64_t words = 0;

	for (size_t i = 0; i < HC_MIN(a->plan.slots.count, b->plan.slots.count); i++)
		if (a->plan.slots.items[i].type != b->plan.slots.items[i].type)
			words |= 1ULL << a->plan.slots.items[i].offset / word % 64;
	return words;
}

static void form_groups(struct offers *offers, unsigned word, struct hc_candidate_list *list)
{
	HC_SORT(&offers->list, by_kind_then_name);
	HC_EACH(next, &offers->list) {
		if (next == offers->list.items || next->kind != next[-1].kind)
			HC_PUSH(&list->groups,
				{.first = list->types.count, .is_live = next->is_live});
		struct hc_lookalikes *group = &HC_LAST(&list->groups);
		HC_PUSH(&list->types, next->type);
		group->count++;
		group->differing_words |=
			differing_words(list->types.items[group->first], next->type, word);
		list->number_words |= next->type->plan.number_words;
		list->pointer_words |= next->type->plan.pointer_words;
	}
}

static void fill_list(struct hc_candidates *candidates, struct hc_range sizes,
		      struct hc_candidate_list *list)
{
	const struct hc_naming *naming = candidates->naming;
	struct offers offers = {0};

	if (!candidates->has_definitions)
		list_definitions(candidates);
	if (candidates->live)
		HC_EACH(profile, &candidates->live->profiles) {
			struct hc_layout *type = profile->type;
			if ((type->plan.tail ? type->plan.tail_offset < sizes.end
					     : hc_range_has(sizes, type->size)) &&
			    !hc_module_is_glibc(type->index->module))
				offer(candidates, &offers, type);
		}
	for (size_t i = HC_COUNT_UP_TO(&candidates->definitions, sizes.end - 1);
	     i-- && candidates->definitions.items[i].size >= sizes.start;) {
		const struct sized_definition *entry = &candidates->definitions.items[i];
		offer(candidates, &offers,
		      hc_layout_of(naming->catalog, entry->index, &entry->definition->die));
	}
	form_groups(&offers, naming->heap->mem->word, list);
	free(offers.list.items);
	hc_map_deinit(&offers.listed);
}

const struct hc_candidate_list *hc_candidates_for(struct hc_candidates *candidates,
						  const struct hc_allocation *block)
{
	static const struct hc_candidate_list none;

	if (block->size > LARGEST_CANDIDATE)
		return &none;
	struct hc_range sizes = hc_heap_requests_for(candidates->naming->heap, block);
	uint64_t *number = hc_map_at(&candidates->lists_by_size, sizes.start << 32 | sizes.end);
	if (!*number) {
		HC_PUSH(&candidates->lists, HC_NEW(struct hc_candidate_list));
		*number = candidates->lists.count;
		fill_list(candidates, sizes, HC_LAST(&candidates->lists));
	}
	return candidates->lists.items[*number - 1];
}
