#include "naming/roles.h"

#include "naming/role_names.h"

#include <assert.h>

static struct hc_role *append(struct hc_typing *typing, struct hc_role role)
{
	role.number = typing->roles.count;
	role.last_label = 0;
	HC_PUSH(&typing->roles, HC_NEW(struct hc_role));
	*HC_LAST(&typing->roles) = role;
	return HC_LAST(&typing->roles);
}

struct hc_typing *hc_typing_create(void)
{
	struct hc_typing *typing = HC_NEW(struct hc_typing);

	pthread_mutex_init(&typing->lock, NULL);
	typing->none = append(typing, (struct hc_role){0});
	typing->disputed = append(typing, (struct hc_role){.is_disputed = true});
	return typing;
}

void hc_typing_destroy(struct hc_typing *typing)
{
	HC_EACH(role, &typing->roles)
		free(*role);
	free(typing->roles.items);
	free(typing->plain_roles.items);
	free(typing->fills.items);
	hc_map_deinit(&typing->by_key);
	hc_map_deinit(&typing->labels_by_role);
	hc_map_deinit(&typing->fills_by_id);
	pthread_mutex_destroy(&typing->lock);
	free(typing);
}

const struct hc_role *hc_role_add(struct hc_naming *naming, struct hc_role role)
{
	const uint64_t traits[] = {role.kind << 8 | role.tier << 1 | role.is_dynamic,
				   (uintptr_t)role.type, role.offset, (uintptr_t)role.name,
				   (uintptr_t)role.remark};
	uint64_t key = 1, offset;

	assert(role.type && (role.kind < HC_ROLE_ELEMENTS || role.type->binding));
	for (size_t i = 0; i < HC_LENGTH(traits); i++)
		key = hc_hash_mix(key, traits[i]);
	uint64_t *number = hc_map_at(&naming->typing->by_key, key);
	if (!*number) {
		*number = append(naming->typing, role)->number;
		// With this, nothing is left for paths and fills to read, so threads may ask for
		// them.
		hc_layout_plan(naming->catalog, hc_role_element(&role, &offset) ?: role.type);
	}
	return naming->typing->roles.items[*number];
}

const struct hc_role *hc_role_add_plain(struct hc_naming *naming, enum hc_role_kind kind,
					enum hc_tier tier, struct hc_layout *type)
{
	struct hc_typing *typing = naming->typing;
	const struct hc_role *role =
		hc_role_add(naming, (struct hc_role){kind, tier, .type = type});

	while (typing->plain_roles.count <= type->number)
		HC_PUSH(&typing->plain_roles, {0});
	typing->plain_roles.items[type->number].numbers[kind][tier] = role->number;
	return role;
}

uint32_t hc_role_add_label(struct hc_naming *naming, const struct hc_role *role, uint32_t basis)
{
	struct hc_typing *typing = naming->typing;
	uint32_t label = role == typing->none ? basis : hc_role_known_label(typing, role, basis);

	if (!label && role != typing->none) {
		label = hc_labels_add(&naming->labels, hc_role_name(naming, role, basis));
		*hc_map_at(&typing->labels_by_role, (uint64_t)role->number << 32 | basis) = label;
	}
	typing->roles.items[role->number]->last_basis = basis;
	typing->roles.items[role->number]->last_label = label;
	return label;
}

bool hc_role_contains(const struct hc_naming *naming, const struct hc_role *role, uint64_t offset,
		      const struct hc_layout *type)
{
	uint64_t first;
	struct hc_layout *element = hc_role_element(role, &first);

	if (!element || !element->size || offset < first)
		return false;
	offset -= first;
	return hc_layout_contains(naming->catalog, element,
				  role->kind >= HC_ROLE_ARRAY ? offset % element->size : offset,
				  type);
}
