// The table of roles. A block's role is a part of its label, so giving it one renames it.
#pragma once

#include "naming/role.h"

#include <heapcore/naming/naming.h>

#include <pthread.h>

// All that stays of the flow of types.
struct hc_typing {
	HC_VEC(struct hc_role *) roles;
	const struct hc_role *none, *disputed;
	struct hc_map by_key;
	struct hc_map labels_by_role; // and basis
	// By a layout's number: its roles that have nothing but a kind and a tier; 0 until needed.
	HC_VEC(struct hc_plain_roles { uint32_t numbers[HC_ROLE_KINDS][HC_TIERS]; }) plain_roles;

	HC_VEC(struct hc_fill) fills;
	struct hc_map fills_by_id; // of blocks whose container has no address
	bool has_left_scope;	   // some evidence was taken from a block outside it
	pthread_mutex_t lock;	   // for weighing evidence once threads share the naming
};

struct hc_typing *hc_typing_create(void);
void hc_typing_destroy(struct hc_typing *typing);

// Each adds to a table unless it has the like, so no other thread may use the naming meanwhile.
const struct hc_role *hc_role_add(struct hc_naming *naming, struct hc_role role);
const struct hc_role *hc_role_add_plain(struct hc_naming *naming, enum hc_role_kind kind,
					enum hc_tier tier, struct hc_layout *type);
uint32_t hc_role_add_label(struct hc_naming *naming, const struct hc_role *role, uint32_t basis);

// These two only look: NULL or 0 where it has not been added.
static inline const struct hc_role *hc_role_known(const struct hc_typing *typing,
						  enum hc_role_kind kind, enum hc_tier tier,
						  const struct hc_layout *type)
{
	uint32_t number = type->number < typing->plain_roles.count
				  ? typing->plain_roles.items[type->number].numbers[kind][tier]
				  : 0;

	return number ? typing->roles.items[number] : NULL;
}

static inline uint32_t hc_role_known_label(const struct hc_typing *typing,
					   const struct hc_role *role, uint32_t basis)
{
	if (role->last_label && role->last_basis == basis)
		return role->last_label;
	const uint64_t *label =
		hc_map_find(&typing->labels_by_role, (uint64_t)role->number << 32 | basis);
	return label ? *label : 0;
}

static inline const struct hc_role *hc_role_for(struct hc_naming *naming, enum hc_role_kind kind,
						enum hc_tier tier, struct hc_layout *type)
{
	return hc_role_known(naming->typing, kind, tier, type)
		       ?: hc_role_add_plain(naming, kind, tier, type);
}

static inline const struct hc_role *hc_role_of(const struct hc_naming *naming, hc_id id)
{
	return hc_naming_label(naming, id)->role;
}

static inline void hc_role_assign(struct hc_naming *naming, hc_id id, const struct hc_role *role)
{
	uint32_t basis = hc_naming_label(naming, id)->basis;

	hc_labels_set(&naming->labels, id,
		      role->last_label && role->last_basis == basis
			      ? role->last_label
			      : hc_role_add_label(naming, role, basis));
}

// Gives a block another label without a role, and keeps the role that it has.
static inline void hc_rename_block(struct hc_naming *naming, hc_id id, uint32_t basis)
{
	hc_labels_set(&naming->labels, id,
		      hc_role_add_label(naming, hc_role_of(naming, id), basis));
}

// True where the block starts with a vtable's address, whatever its role.
static inline bool hc_has_class(const struct hc_naming *naming, hc_id id)
{
	const struct hc_label *basis =
		&naming->labels.list.items[hc_naming_label(naming, id)->basis];

	return basis->source == HC_FROM_VTABLE && basis->confidence == HC_SURE_TYPE;
}

// True where the role has an object of the type at that offset of its block.
bool hc_role_contains(const struct hc_naming *naming, const struct hc_role *role, uint64_t offset,
		      const struct hc_layout *type);
