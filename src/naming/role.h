// A role: what debug information makes of a block.
#pragma once

#include <heapcore/containers/decoder.h>

// In rising order of rank.
enum hc_role_kind {
	HC_ROLE_BYTES, // numbers, or a struct that is only declared: nothing to check it by
	HC_ROLE_INNER, // an object of the type lies somewhere in the block
	HC_ROLE_OBJECT,
	HC_ROLE_ARRAY,
	// For these the role's type is the container.
	HC_ROLE_ELEMENTS,
	HC_ROLE_NODE,
	HC_ROLE_TABLE, // buckets, or a deque's map
	HC_ROLE_KINDS
};

// How sure the way to a role was. No role is surer than the one that it came from.
enum hc_tier {
	HC_TIER_SURE,
	HC_TIER_LIKELY, // through a union, an inner object, or an array of unknown length
	HC_TIER_GUESS,
	HC_TIERS
};

struct hc_role {
	enum hc_role_kind kind;
	enum hc_tier tier;
	struct hc_layout *type;	   // NULL for no role
	uint64_t offset;	   // of the object in the block; HC_NO_OFFSET for one far inside
	const char *name, *remark; // NULL for the usual
	bool is_dynamic;	   // the class of the block's vtable, which gives the name
	bool is_disputed;	   // two sure claims were at odds, so it has no type

	// Kept by the table of roles: the last label that was asked for, to spare its look-up.
	uint32_t number, last_basis, last_label;
};

// The role for a part of a container other than HC_PART_VALUE, and the reverse.
static inline enum hc_role_kind hc_role_kind_of(enum hc_container_part part)
{
	return HC_ROLE_ELEMENTS + (int)part;
}

static inline enum hc_container_part hc_role_part(const struct hc_role *role)
{
	return (int)role->kind - HC_ROLE_ELEMENTS;
}

// The type of which the block holds one or many, and the offset of the first; NULL for a table.
static inline struct hc_layout *hc_role_element(const struct hc_role *role, uint64_t *offset)
{
	*offset = role->offset;
	if (role->kind < HC_ROLE_ELEMENTS)
		return role->offset == HC_NO_OFFSET ? NULL : role->type;
	*offset += hc_binding_prefix(role->type->binding);
	return role->kind == HC_ROLE_TABLE ? NULL : role->type->binding->element;
}

// True where the block has elements side by side.
static inline bool hc_role_has_many(const struct hc_role *role)
{
	return role->kind == HC_ROLE_ARRAY || role->kind == HC_ROLE_ELEMENTS ||
	       (role->kind > HC_ROLE_ELEMENTS && role->type->binding->decoder->has_arrays);
}
