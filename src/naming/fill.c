#include "naming/fill.h"

bool hc_read_container_of(const struct hc_naming *naming, const struct hc_allocation *block,
			  struct hc_container *out)
{
	const struct hc_role *role = hc_role_of(naming, block->id);
	const struct hc_binding *binding = role->type->binding;
	uint64_t header = hc_naming_header(naming, block->id);
	struct hc_object object =
		header ? hc_heap_object(naming->heap, header - binding->start, role->type->size)
		       : (struct hc_object){0};
	enum hc_container_state state = hc_container_read(naming->heap, binding, &object, out);

	if (role->kind != HC_ROLE_ELEMENTS)
		return state >= HC_CONTAINER_EMPTY;
	return state == HC_CONTAINER_HOLDS && out->block.id == block->id;
}

static bool fill_by_role(const struct hc_naming *naming, const struct hc_allocation *block,
			 struct hc_fill *out)
{
	const struct hc_role *role = hc_role_of(naming, block->id);
	struct hc_container container;

	if (role->kind == HC_ROLE_OBJECT && !role->type->plan.tail) {
		*out = (struct hc_fill){role->offset + role->type->size,
					role->offset + role->type->size, 0};
		return true;
	}
	if (role->kind < HC_ROLE_ELEMENTS)
		return false;
	// The size of a node follows from its type.
	if (hc_read_container_of(naming, block, &container) || role->kind == HC_ROLE_NODE) {
		*out = hc_container_fill(&container, block, hc_role_part(role));
		return true;
	}
	const uint64_t *kept = hc_map_find(&naming->typing->fills_by_id, block->id);
	if (kept)
		*out = naming->typing->fills.items[*kept];
	return kept;
}

bool hc_naming_fill(const struct hc_naming *naming, const struct hc_allocation *allocation,
		    struct hc_fill *out)
{
	return fill_by_role(naming, allocation, out) ||
	       hc_container_table_fill(naming->containers, naming->heap, allocation, out);
}
