// Settles rival claims on a block.
#include "naming/spread.h"

uint32_t hc_role_add(struct hc_dwarf *dwarf, struct hc_role role)
{
	const uint64_t traits[] = {role.shape,
				   role.tier,
				   (uintptr_t)role.type,
				   role.is_dynamic,
				   role.offset,
				   (uintptr_t)role.name,
				   (uintptr_t)role.remark};
	uint64_t key = 1;

	for (size_t i = 0; i < HC_LENGTH(traits); i++)
		key = hc_hash_mix(key, traits[i]);
	uint64_t *number = hc_map_at(&dwarf->roles_by_key, key);
	if (!*number) {
		*number = dwarf->roles.count;
		HC_PUSH(&dwarf->roles, role);
	}
	return *number;
}

struct hc_layout *hc_role_element(struct hc_dwarf *dwarf, const struct hc_role *role,
				  uint64_t *offset)
{
	*offset = role->offset;
	if (role->shape < HC_SHAPE_ELEMENTS)
		return role->offset == HC_NO_FIELD ? NULL : role->type;
	*offset += hc_container_header(dwarf, role->type->container);
	return role->shape == HC_SHAPE_TABLE ? NULL : role->type->container->element;
}

bool hc_role_contains(struct hc_dwarf *dwarf, const struct hc_role *role, uint64_t offset,
		      const struct hc_layout *type)
{
	uint64_t first;
	struct hc_layout *element = hc_role_element(dwarf, role, &first);

	if (!element || !element->size || offset < first)
		return false;
	offset -= first;
	return hc_layout_contains(&dwarf->catalog, element,
				  role->shape >= HC_SHAPE_ARRAY ? offset % element->size : offset,
				  type);
}

bool hc_is_link(struct hc_dwarf *dwarf, struct hc_layout *type)
{
	enum {
		MOST_LINK_WORDS = 4
	};
	const struct hc_plan *plan = hc_plan(dwarf, type);

	if (type->form == HC_FORM_POINTER)
		return true;
	HC_EACH(slot, &plan->slots)
		if (slot->kind != HC_SLOT_SMALL &&
		    (slot->kind != HC_SLOT_POINTER ||
		     (slot->type != type && slot->type->target != type)))
			return false;
	return plan->has_pointers && type->size <= MOST_LINK_WORDS * dwarf->mem->word;
}

// Between two roles that say little: which says more.
static bool is_more_telling(struct hc_dwarf *dwarf, const struct hc_role *claim,
			    const struct hc_role *held)
{
	if (claim->shape != held->shape)
		return claim->shape > held->shape;
	if (claim->tier != held->tier &&
	    (claim->tier == HC_TIER_GUESS || held->tier == HC_TIER_GUESS))
		return claim->tier < held->tier;
	if (claim->shape == HC_SHAPE_BYTES)
		return hc_layout_is_byte(held->type) && !hc_layout_is_byte(claim->type);
	if (hc_is_link(dwarf, claim->type) != hc_is_link(dwarf, held->type))
		return hc_is_link(dwarf, held->type);
	return claim->offset != held->offset ? claim->offset < held->offset
					     : claim->type->size > held->type->size;
}

// A String that was made from a Vec<u8>, or a set and the map inside it.
static bool hold_the_same(const struct hc_role *a, const struct hc_role *b)
{
	if (a->shape != b->shape || a->offset != b->offset)
		return false;
	if (a->type == b->type)
		return true;
	if (a->shape < HC_SHAPE_ELEMENTS)
		return false;
	const struct hc_layout *left = a->type->container->element,
			       *right = b->type->container->element;
	return left == right || (hc_layout_is_byte(left) && hc_layout_is_byte(right));
}

static bool encloses(struct hc_dwarf *dwarf, const struct hc_role *outer,
		     const struct hc_role *inner)
{
	return inner->shape < HC_SHAPE_ELEMENTS &&
	       hc_role_contains(dwarf, outer, inner->offset, inner->type);
}

static enum hc_outcome dispute(struct hc_dwarf *dwarf, hc_id id, const struct hc_role *held)
{
	uint64_t offset;
	struct hc_layout *element = hc_role_element(dwarf, held, &offset);

	if (held->tier != HC_TIER_GUESS) {
		HC_PUSH(&dwarf->disputes, id);
		dwarf->must_repeat |= element && hc_plan(dwarf, element)->has_pointers;
	}
	dwarf->role_of[id] = HC_DISPUTED;
	return HC_REFUSED;
}

enum hc_outcome hc_claim(struct hc_dwarf *dwarf, hc_id id, uint32_t role)
{
	uint32_t *present = &dwarf->role_of[id];

	if (*present == role)
		return HC_ALREADY;
	if (*present == HC_DISPUTED)
		return HC_REFUSED;

	const struct hc_role *claim = &dwarf->roles.items[role],
			     *held = &dwarf->roles.items[*present];
	bool wins;
	if (*present == HC_NO_ROLE)
		wins = true;
	else if (held->shape < HC_SHAPE_OBJECT || claim->shape < HC_SHAPE_OBJECT)
		wins = is_more_telling(dwarf, claim, held);
	else if (hold_the_same(claim, held))
		return HC_ALREADY;
	else if (encloses(dwarf, claim, held))
		wins = claim->tier != HC_TIER_GUESS || held->tier == HC_TIER_GUESS;
	else if (encloses(dwarf, held, claim))
		wins = false;
	else if (claim->tier != held->tier)
		wins = claim->tier < held->tier;
	else if (claim->is_dynamic != held->is_dynamic)
		wins = claim->is_dynamic;
	else if ((claim->shape >= HC_SHAPE_ELEMENTS) != (held->shape >= HC_SHAPE_ELEMENTS))
		wins = claim->shape > held->shape; // a container's fields confirm each other
	else
		return dispute(dwarf, id, held);
	if (wins)
		*present = role;
	return wins ? HC_TAKEN : HC_REFUSED;
}
