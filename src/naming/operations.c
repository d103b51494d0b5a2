// An executor knows a task by a header that points to a static table of functions, such as
// `poll<F, S>`. The block is the struct with the same arguments that starts with that header, such
// as `Cell<F, S>`. The compiler merges functions that happen to be equal, so `poll`, which runs the
// future's own code, decides; in a table without it, all must agree.
#include "naming/operations.h"

#include "naming/evidence.h"

#include <heapcore/naming/tasks.h>

enum {
	FARTHEST_TABLE = 64, // in the header
	MOST_OPERATIONS = 16
};

// The one struct with the function's arguments that can be the block; or NULL.
static struct hc_layout *struct_for(struct hc_flow *flow, uint64_t function,
				    const struct hc_allocation *block, struct hc_layout *header)
{
	struct hc_catalog *catalog = flow->catalog;
	const struct hc_module *module = hc_core_module(catalog->core, function);
	HC_FREE_VEC hc_dies scopes = {0};
	struct hc_layout *found = NULL;

	if (module)
		hc_binaries_scopes(catalog->binaries, function, &scopes);
	const char *arguments =
		scopes.count ? strchr(dwarf_diename(scopes.items) ?: "", '<') : NULL;
	if (!arguments)
		return NULL;
	struct hc_index *index = hc_catalog_index(catalog, module);
	HC_EACH(entry, &index->definitions) {
		if (entry->size <= header->size || entry->size > block->size ||
		    strcmp(strchr(entry->name, '<') ?: "", arguments) != 0)
			continue;
		struct hc_layout *type = hc_layout_of(catalog, index, &entry->die);
		if (type == found || !hc_layout_contains(catalog, type, 0, header))
			continue;
		if (found)
			return NULL;
		found = type;
	}
	return found;
}

static const char *task_name(struct hc_catalog *catalog, struct hc_layout *task)
{
	const char *start = strchr(task->name, '<'), *end = start;
	HC_AUTO_TEXT name = {0};

	if (!start)
		return NULL;
	// Its first argument is the future.
	for (int depth = 0; *++end && (depth || (*end != ',' && *end != '>'));)
		depth += (*end == '<' || *end == '(') -
			 ((*end == '>' && end[-1] != '-') || *end == ')');
	HC_FREE char *future = hc_strndup(start + 1, end - start - 1);
	hc_write_future_name(future, &name);
	return hc_catalog_text(catalog, HC_TASK_PREFIX "%s", hc_text_get(&name));
}

// Its type is NULL where the table does not tell.
static struct hc_role role_by_table(struct hc_flow *flow, uint64_t address, struct hc_layout *table,
				    const struct hc_allocation *block, struct hc_layout *header)
{
	struct hc_role role = {HC_ROLE_OBJECT, .tier = HC_TIER_LIKELY};
	bool agree = true;

	hc_layout_open(flow->catalog, table);
	for (size_t i = 0; i < HC_MIN(table->members.count, MOST_OPERATIONS); i++) {
		const struct hc_member *member = &table->members.items[i];
		uint64_t function = 0;
		if (member->type->form != HC_FORM_POINTER ||
		    member->type->target->form != HC_FORM_FUNCTION ||
		    !hc_binaries_read(flow->catalog->binaries, address + member->offset, &function,
				      flow->mem->word))
			continue;
		struct hc_layout *type = struct_for(flow, function, block, header);
		if (member->name && !strcmp(member->name, "poll")) {
			role.type = type;
			role.name = type ? task_name(flow->catalog, type) : NULL;
			return role;
		}
		agree &= !type || !role.type || type == role.type;
		role.type = type ?: role.type;
	}
	role.type = agree ? role.type : NULL;
	return role;
}

bool hc_take_by_operations(struct hc_flow *flow, struct hc_map *known,
			   const struct hc_allocation *block, const struct hc_role *header)
{
	if (header->type->language != HC_LANGUAGE_RUST || header->offset)
		return false;
	HC_EACH(slot, &hc_layout_plan(flow->catalog, header->type)->slots) {
		if (slot->kind != HC_SLOT_POINTER || slot->offset >= FARTHEST_TABLE ||
		    slot->type->form != HC_FORM_STRUCT)
			continue;
		uint64_t table = hc_allocation_word(flow->heap, block, slot->offset);
		if (!hc_core_module(flow->catalog->core, table))
			continue;
		// A role's number, plus one.
		uint64_t *number = hc_map_at(
			known, hc_hash_mix(hc_hash_mix(table, block->size), header->number));
		if (!*number) {
			struct hc_role role =
				role_by_table(flow, table, slot->type, block, header->type);
			role.tier = HC_MAX(role.tier, header->tier);
			*number = 1 + (role.type ? hc_role_add(flow->naming, role)->number : 0);
		}
		const struct hc_role *role = flow->naming->typing->roles.items[*number - 1];
		struct hc_object object = hc_block_object(block, 0);
		if (role->type && hc_is_plausible(flow->naming, &object, role->type)) {
			hc_flow_take_object(flow, block, role);
			return true;
		}
	}
	return false;
}
