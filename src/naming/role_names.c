// From roles to the names that users see.
#include "naming/spread.h"

#include <heapcore/util/text.h>

enum {
	LONGEST_HEADER = 64
};

static char *array_name(const struct hc_layout *element)
{
	return hc_format(element->language == HC_LANGUAGE_RUST ? "[%s]" : "%s[]", element->name);
}

static char *container_block_name(const struct hc_role *role)
{
	const struct hc_container *container = role->type->container;
	bool is_deque = container->kind == HC_STD_DEQUE;

	if (role->shape == HC_SHAPE_ELEMENTS)
		return hc_strdup(container->name);
	if (role->shape == HC_SHAPE_NODE)
		return hc_format("%s %s", container->name, is_deque ? "block" : "node");
	return hc_format("%s %s", container->name, is_deque ? "map" : "buckets");
}

// NULL where the role is not worth a name.
static char *name_of(struct hc_dwarf *dwarf, const struct hc_role *role)
{
	const struct hc_layout *type = role->type;

	if (role->name)
		return hc_strdup(role->name);
	switch (role->shape) {
	case HC_SHAPE_BYTES:
		return type->is_declaration ? hc_strdup(type->name) : array_name(type);
	case HC_SHAPE_PART:
		if (hc_is_link(dwarf, role->type))
			return NULL;
		if (!role->offset)
			return hc_format("starts with %s", type->name);
		return role->offset <= LONGEST_HEADER
			       ? hc_format("%s at +%u", type->name, (unsigned)role->offset)
			       : hc_format("holds %s", type->name);
	case HC_SHAPE_OBJECT:
		return hc_strdup(type->block_name ?: type->name);
	case HC_SHAPE_ARRAY:
		return array_name(type);
	default:
		return container_block_name(role);
	}
}

// The label for a block that has `present` so far. It has details where members can be named.
static uint32_t relabel(struct hc_dwarf *dwarf, const struct hc_role *role, uint32_t present)
{
	struct hc_label type = dwarf->types->labels.list.items[present];
	bool is_weak = role->shape < HC_SHAPE_OBJECT || role->tier == HC_TIER_GUESS;

	// Nothing is left for hc_dwarf_fill() to work out lazily, so threads may share it.
	hc_plan(dwarf,
		role->shape >= HC_SHAPE_ELEMENTS ? role->type->container->element : role->type);
	if (role->is_dynamic) {
		type.details = role;
		return hc_labels_add(&dwarf->types->labels, type);
	}
	HC_FREE char *name =
		is_weak && type.confidence == HC_SURE_TYPE ? NULL : name_of(dwarf, role);
	if (!name)
		return present;
	type = (struct hc_label){name, HC_FROM_DWARF,
				 role->tier == HC_TIER_GUESS ? HC_GUESSED_TYPE : HC_SURE_TYPE,
				 role->remark, role->shape >= HC_SHAPE_OBJECT ? role : NULL};
	return hc_labels_add(&dwarf->types->labels, type);
}

static void merge_idle_words(struct hc_dwarf *dwarf)
{
	hc_u64s *words = &dwarf->types->spare_words;
	size_t before = words->count, kept = 0;

	HC_EACH(slot, &dwarf->idle_words) {
		hc_id id = hc_heap_find(dwarf->heap, *slot);
		if (id != HC_NO_ID && dwarf->role_of[id] != HC_DISPUTED &&
		    !hc_map_find(&dwarf->rivals, id))
			HC_PUSH(words, *slot);
	}
	if (words->count == before)
		return;
	HC_SORT(words, hc_compare_u64);
	for (size_t i = 0; i < words->count; i++)
		if (!kept || words->items[kept - 1] != words->items[i])
			words->items[kept++] = words->items[i];
	words->count = kept;
}

// In a pool, the place of the first object that was found means nothing.
static void unplace_pooled_parts(struct hc_dwarf *dwarf)
{
	HC_EACH_BIT(id, dwarf->pooled, dwarf->heap->count) {
		struct hc_role role = hc_role_of(dwarf, id);
		role.offset = HC_NO_FIELD;
		if (role.shape == HC_SHAPE_PART && !role.is_dynamic)
			dwarf->role_of[id] = hc_role_add(dwarf, role);
	}
}

void hc_apply_roles(struct hc_dwarf *dwarf)
{
	struct change {
		uint32_t from, to;
		bool is_known;
	};
	uint32_t *labels = dwarf->types->labels.numbers;

	unplace_pooled_parts(dwarf);
	HC_FREE struct change *last = hc_alloc(dwarf->roles.count, sizeof(*last)); // for each role
	for (size_t id = 0; id < dwarf->heap->count; id++) {
		uint32_t role = dwarf->role_of[id];
		if (role < HC_FIRST_ROLE)
			continue;
		if (!last[role].is_known || last[role].from != labels[id])
			last[role] = (struct change){
				labels[id], relabel(dwarf, &dwarf->roles.items[role], labels[id]),
				true};
		labels[id] = last[role].to;
	}
	merge_idle_words(dwarf);
}
