#include "naming/claims.h"

// Between two roles that say little: which says more.
static bool is_more_telling(const struct hc_naming *naming, const struct hc_role *claim,
			    const struct hc_role *held)
{
	if (claim->kind != held->kind)
		return claim->kind > held->kind;
	if (claim->tier != held->tier &&
	    (claim->tier == HC_TIER_GUESS || held->tier == HC_TIER_GUESS))
		return claim->tier < held->tier;
	if (claim->kind == HC_ROLE_BYTES)
		return hc_layout_is_byte(held->type) && !hc_layout_is_byte(claim->type);
	if (hc_layout_is_link(naming->catalog, claim->type) !=
	    hc_layout_is_link(naming->catalog, held->type))
		return hc_layout_is_link(naming->catalog, held->type);
	return claim->offset != held->offset ? claim->offset < held->offset
					     : claim->type->size > held->type->size;
}

// A String that was made from a Vec<u8>, or a set and the map inside it.
static bool hold_the_same(const struct hc_role *a, const struct hc_role *b)
{
	if (a->kind != b->kind || a->offset != b->offset)
		return false;
	if (a->type == b->type)
		return true;
	if (a->kind < HC_ROLE_ELEMENTS)
		return false;
	const struct hc_layout *left = a->type->binding->element,
			       *right = b->type->binding->element;
	return left == right || (hc_layout_is_byte(left) && hc_layout_is_byte(right));
}

static bool encloses(const struct hc_naming *naming, const struct hc_role *outer,
		     const struct hc_role *inner)
{
	return inner->kind < HC_ROLE_ELEMENTS &&
	       hc_role_contains(naming, outer, inner->offset, inner->type);
}

static enum hc_claim_outcome dispute(struct hc_flow *flow, hc_id id, const struct hc_role *held)
{
	if (held->tier != HC_TIER_GUESS)
		HC_PUSH(&flow->disputes, {id, held});
	hc_role_assign(flow->naming, id, flow->naming->typing->disputed);
	return HC_REFUSED;
}

enum hc_claim_outcome hc_claim_block(struct hc_flow *flow, hc_id id, const struct hc_role *claim)
{
	struct hc_naming *naming = flow->naming;
	const struct hc_role *held = hc_role_of(naming, id);
	bool wins;

	if (held->is_disputed || !hc_bit_test(naming->scope, id))
		return HC_REFUSED;
	bool are_whole = held->kind >= HC_ROLE_OBJECT && claim->kind >= HC_ROLE_OBJECT;
	if (held == claim || (are_whole && hold_the_same(claim, held))) {
		hc_bit_set(flow->confirmed, id);
		return HC_ALREADY;
	}
	if (!held->type)
		wins = true;
	else if (!are_whole)
		wins = is_more_telling(naming, claim, held);
	else if (encloses(naming, claim, held))
		wins = claim->tier != HC_TIER_GUESS || held->tier == HC_TIER_GUESS;
	else if (encloses(naming, held, claim))
		wins = false;
	else if (claim->tier != held->tier)
		wins = claim->tier < held->tier;
	else if (claim->is_dynamic != held->is_dynamic)
		wins = claim->is_dynamic;
	else if ((claim->kind >= HC_ROLE_ELEMENTS) != (held->kind >= HC_ROLE_ELEMENTS))
		wins = claim->kind > held->kind; // a container's fields confirm each other
	else
		return dispute(flow, id, held);
	if (wins)
		hc_role_assign(naming, id, claim);
	return wins ? HC_TAKEN : HC_REFUSED;
}
