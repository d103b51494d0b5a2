// Blocks behind a `void *` are named after their owner, as "struct job+0x10". DWARF knows that
// member's name.
#include "naming/spread.h"

#include <heapcore/util/text.h>

#define SEVERAL_ROLES UINT64_MAX

// Maps the hash of each name to a block that has it, as its id plus one.
static void find_examples(const struct hc_dwarf *dwarf, struct hc_map *examples)
{
	HC_FREE bool *seen = hc_alloc(dwarf->roles.count, sizeof(*seen));

	for (size_t id = 0; id < dwarf->heap->count; id++) {
		uint32_t number = dwarf->role_of[id];
		if (number < HC_FIRST_ROLE || seen[number] ||
		    hc_naming_label(dwarf->types, id)->source < HC_FROM_VTABLE ||
		    hc_naming_label(dwarf->types, id)->confidence != HC_SURE_TYPE)
			continue;
		seen[number] = true;
		uint64_t *example =
			hc_map_at(examples, hc_hash_text(hc_naming_label(dwarf->types, id)->name));
		if (!*example)
			*example = id + 1;
		else if (*example != SEVERAL_ROLES &&
			 hc_role_of(dwarf, id).shape != HC_SHAPE_PART &&
			 (hc_role_of(dwarf, *example - 1).type != hc_role_of(dwarf, id).type ||
			  hc_role_of(dwarf, *example - 1).offset != hc_role_of(dwarf, id).offset))
			*example = SEVERAL_ROLES;
	}
}

static bool write_better_name(struct hc_dwarf *dwarf, const struct hc_map *examples,
			      const char *name, struct hc_text *out)
{
	const char *plus = strstr(name, "+0x");
	size_t length =
		plus ? (size_t)(plus - name) : strlen(name) - (hc_ends_with(name, "[]") ? 2 : 0);
	HC_FREE char *owner = hc_strndup(name, length);
	const uint64_t *example = hc_map_find(examples, hc_hash_text(owner));
	char *rest;
	struct hc_member_path path = {0};

	if (!example || *example == SEVERAL_ROLES || !name[length])
		return false;
	struct hc_role role = hc_role_of(dwarf, *example - 1);
	if (role.shape == HC_SHAPE_PART && !role.is_dynamic) {
		hc_text_printf(out, "owned by a block with %s", role.type->name);
		return true;
	}
	if (!plus || role.shape != HC_SHAPE_OBJECT)
		return false;
	// The name stands for many blocks, so no one's bytes may choose a union's member.
	uint64_t offset = strtoull(plus + 1, &rest, 16) - role.offset;
	hc_text_add(out, owner);
	if (offset < role.type->size)
		hc_write_way(dwarf, &(struct hc_object){0}, role.type, offset, &path);
	hc_member_path_write(&path, 0, out);
	hc_text_add(out, rest);
	return out->length > length + strlen(rest);
}

void hc_dwarf_name_owners(struct hc_dwarf *dwarf)
{
	struct hc_naming *types = dwarf->types;
	size_t count = types->labels.list.count;
	HC_FREE uint32_t *better = hc_alloc(count, sizeof(*better));
	HC_AUTO_MAP examples = {0};
	bool has_any = false;

	find_examples(dwarf, &examples);

	for (size_t label = 0; label < count; label++) {
		struct hc_label type = types->labels.list.items[label];
		HC_AUTO_TEXT name = {0};
		if (type.source != HC_FROM_OWNER)
			continue;

		if (!write_better_name(dwarf, &examples, type.name, &name))
			continue;
		type.name = name.chars;
		better[label] = hc_labels_add(&types->labels, type);
		has_any = true;
	}
	for (size_t id = 0; has_any && id < dwarf->heap->count; id++)
		if (better[types->labels.numbers[id]])
			types->labels.numbers[id] = better[types->labels.numbers[id]];
}
