#include "naming/role_names.h"

enum {
	LONGEST_HEADER = 64
};

static char *array_name(const struct hc_layout *element)
{
	return hc_format(element->language == HC_LANGUAGE_RUST ? "[%s]" : "%s[]", element->name);
}

static char *container_block_name(const struct hc_role *role)
{
	const struct hc_binding *binding = role->type->binding;

	if (role->kind == HC_ROLE_ELEMENTS)
		return hc_strdup(binding->name);
	return hc_format("%s %s", binding->name,
			 role->kind == HC_ROLE_NODE ? binding->decoder->node_noun
						    : binding->decoder->table_noun);
}

// NULL where the role is not worth a name.
static char *name_of(const struct hc_naming *naming, const struct hc_role *role)
{
	const struct hc_layout *type = role->type;

	if (role->name)
		return hc_strdup(role->name);
	switch (role->kind) {
	case HC_ROLE_BYTES:
		return type->is_declaration ? hc_strdup(type->name) : array_name(type);
	case HC_ROLE_INNER:
		if (hc_layout_is_link(naming->catalog, role->type))
			return NULL;
		// Neither the block's size nor its start confirms a guess about its middle.
		if (role->tier == HC_TIER_GUESS && role->offset > LONGEST_HEADER)
			return NULL;
		if (!role->offset)
			return hc_format("starts with %s", type->name);
		return role->offset <= LONGEST_HEADER
			       ? hc_format("%s at +%u", type->name, (unsigned)role->offset)
			       : hc_format("holds %s", type->name);
	case HC_ROLE_OBJECT:
		return hc_strdup(type->block_name ?: type->name);
	case HC_ROLE_ARRAY:
		return array_name(type);
	default:
		return container_block_name(role);
	}
}

struct hc_label hc_role_name(const struct hc_naming *naming, const struct hc_role *role,
			     uint32_t basis)
{
	struct hc_label label = naming->labels.list.items[basis];
	bool is_weak = role->kind < HC_ROLE_OBJECT || role->tier == HC_TIER_GUESS;
	bool keeps_name =
		!role->type || role->is_dynamic || (is_weak && label.confidence == HC_SURE_TYPE);
	HC_FREE char *name = keeps_name ? NULL : name_of(naming, role);

	label.role = role;
	if (!name)
		return label;
	return (struct hc_label){hc_catalog_text(naming->catalog, "%s", name),
				 HC_FROM_DWARF,
				 role->tier == HC_TIER_GUESS ? HC_GUESSED_TYPE : HC_SURE_TYPE,
				 role->remark,
				 role,
				 .basis = basis};
}
