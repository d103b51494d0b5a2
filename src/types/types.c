#include <heapcore/types/types.h>

const char *hc_type_source_name(enum hc_type_source source)
{
	static const char *const names[] = {
		[HC_SOURCE_CONTENTS] = "contents", [HC_SOURCE_OWNER] = "owner",
		[HC_SOURCE_GUESS] = "guess",	   [HC_SOURCE_PATTERN] = "pattern",
		[HC_SOURCE_VTABLE] = "vtable",	   [HC_SOURCE_DWARF] = "dwarf",
	};

	return names[source];
}

struct hc_types *hc_types_create(const struct hc_roots *roots, struct hc_binaries *binaries)
{
	struct hc_types *types = HC_NEW(struct hc_types);

	types->roots = roots;
	types->binaries = binaries;
	types->labels = hc_alloc_table(roots->heap->count, sizeof(*types->labels));
	types->holders = hc_alloc_table(roots->heap->count, sizeof(*types->holders));
	HC_PUSH(&types->list, {0});
	return types;
}

void hc_types_destroy(struct hc_types *types)
{
	if (!types)
		return;
	free(types->list.items);
	free(types->labels);
	free(types->holders);
	free(types->idle_words.items);
	hc_names_deinit(&types->strings);
	hc_map_deinit(&types->by_key);
	free(types);
}

uint32_t hc_types_add(struct hc_types *types, struct hc_type type)
{
	type.name = hc_names_intern(&types->strings, type.name);
	type.remark = type.remark ? hc_names_intern(&types->strings, type.remark) : NULL;

	// Types whose hashes collide take the keys that follow.
	for (uint64_t key = hc_hash_mix((uintptr_t)type.name, (uintptr_t)type.details);; key++) {
		uint64_t *label = hc_map_at(&types->by_key, key);
		if (!*label) {
			*label = types->list.count;
			HC_PUSH(&types->list, type);
		}
		const struct hc_type *known = &types->list.items[*label];
		if (known->name == type.name && known->source == type.source &&
		    known->remark == type.remark && known->details == type.details)
			return *label;
	}
}
