// A pointer to a T found a block that is larger than a T. The block may be an array of them, or a
// struct that has a T as its base or as its link in a list, or a T with data behind it.
#include "naming/inner.h"

#include "naming/candidates.h"
#include "naming/descriptors.h"
#include "naming/evidence.h"
#include "naming/operations.h"

#include <heapcore/util/work.h>

enum {
	SAMPLED_ELEMENTS = 32,
	CONVINCING_LENGTH = 4,
	DISTINCTIVE_STRIDE = 48, // a block's size is seldom a multiple of this by chance
	LONGEST_HEADER = 32,
	CLEAR_LEAD = 2
};

struct enclosers {
	HC_VEC(struct hc_layout *) types;
	struct hc_map ranges; // for a role and a size: the first index in `types`, and the count
	struct hc_map tables;
};

static bool is_array(struct hc_flow *flow, const struct hc_allocation *block,
		     const struct hc_role *role)
{
	uint64_t stride = role->type->size, count = (block->size - role->offset) / stride;
	bool is_counted = hc_bit_test(flow->counted, block->id);
	unsigned sound = 0, confirmed = 0;

	if (role->offset ? !is_counted
			 : hc_request_fit(flow->heap, block, count * stride) < HC_FIT_LOOSE)
		return false;
	for (; sound < HC_MIN(count, SAMPLED_ELEMENTS); sound++) {
		struct hc_evidence evidence = hc_weigh_block(
			flow->naming, block, role->offset + sound * stride, role->type);
		if (evidence.against)
			break;
		confirmed += evidence.typed + evidence.plain > 0;
	}
	// What malloc added in rounding up was never set.
	bool is_all_sound =
		sound >= SAMPLED_ELEMENTS ||
		hc_request_fit(flow->heap, block, role->offset + sound * stride) >= HC_FIT_LOOSE;
	if (role->type->form == HC_FORM_POINTER)
		return sound && (is_counted || is_all_sound || confirmed >= 2);
	if (count < 2)
		return false;
	if (is_counted)
		return is_all_sound || confirmed >= 1 + (count < CONVINCING_LENGTH);
	return confirmed >= 2 ||
	       (is_all_sound && stride >= DISTINCTIVE_STRIDE &&
		hc_request_fit(flow->heap, block, count * stride) == HC_FIT_TIGHT);
}

static uint64_t list_enclosers(struct hc_flow *flow, struct enclosers *enclosers,
			       const struct hc_allocation *block, const struct hc_role *role)
{
	uint64_t *range = hc_map_at(&enclosers->ranges,
				    hc_hash_mix(hc_hash_mix(0, block->size), role->number));

	if (*range)
		return *range;
	const struct hc_candidate_list *candidates = hc_candidates_for(flow->candidates, block);
	uint64_t first = enclosers->types.count;
	HC_EACH(type, &candidates->types)
		if (*type != role->type &&
		    hc_layout_contains(flow->catalog, *type, role->offset, role->type))
			HC_PUSH(&enclosers->types, *type);
	*range = (first + 1) << 32 | (enclosers->types.count - first);
	return *range;
}

// Returns how many structs could enclose the inner object, and sets `best` where one stands out.
static unsigned find_encloser(struct hc_flow *flow, struct enclosers *enclosers,
			      const struct hc_allocation *block, const struct hc_role *role,
			      struct hc_layout **best)
{
	uint64_t range = list_enclosers(flow, enclosers, block, role);
	int most = -CLEAR_LEAD, second = -CLEAR_LEAD;
	unsigned count = 0;

	for (uint32_t i = 0; i < (uint32_t)range; i++) {
		struct hc_layout *type = enclosers->types.items[(range >> 32) - 1 + i];
		struct hc_evidence evidence = hc_weigh_block(flow->naming, block, 0, type);
		if (evidence.against)
			continue;
		int points = (int)(evidence.typed + evidence.plain) +
			     CLEAR_LEAD * (hc_request_fit(flow->heap, block, type->size) ==
					   HC_FIT_TIGHT);
		count++;
		second = HC_MAX(second, HC_MIN(points, most));
		if (points > most)
			*best = type, most = points;
	}
	if (most - second < CLEAR_LEAD)
		*best = NULL;
	return count;
}

static void resolve(struct hc_flow *flow, struct enclosers *enclosers, hc_id id)
{
	struct hc_role role = *hc_role_of(flow->naming, id);

	if (role.kind != HC_ROLE_INNER || role.offset == HC_NO_OFFSET || role.is_dynamic)
		return;
	struct hc_allocation block = hc_heap_get(flow->heap, id);
	if (hc_take_by_descriptor(flow, &block, &role) ||
	    hc_take_by_operations(flow, &enclosers->tables, &block, &role))
		return;
	struct hc_layout *encloser = NULL;
	unsigned rivals = role.type->form == HC_FORM_POINTER
				  ? 0
				  : find_encloser(flow, enclosers, &block, &role, &encloser);
	bool is_long = hc_bit_test(flow->counted, id) &&
		       block.size / role.type->size >= CONVINCING_LENGTH &&
		       !hc_layout_is_link(flow->catalog, role.type);

	role.tier = HC_MAX(role.tier, HC_TIER_LIKELY);
	if ((!rivals || is_long) && role.offset <= LONGEST_HEADER &&
	    !hc_layout_plan(flow->catalog, role.type)->tail && is_array(flow, &block, &role)) {
		struct hc_object object = hc_block_object(&block, role.offset);
		role.kind = HC_ROLE_ARRAY;
		if (hc_claim_block(flow, id, hc_role_add(flow->naming, role)) == HC_TAKEN)
			hc_flow_scan_doubtful(flow, &object, role.type, UINT64_MAX, role.tier);
	} else if (encloser) {
		struct hc_role whole = {
			HC_ROLE_OBJECT, HC_TIER_GUESS, .type = encloser,
			.remark = hc_catalog_text(
				flow->catalog, "the one type of this size with a %s at offset %llu",
				role.type->name, (unsigned long long)role.offset)};
		hc_flow_take_object(flow, &block, hc_role_add(flow->naming, whole));
	} else if (!rivals && !role.offset && role.type->form != HC_FORM_POINTER &&
		   !hc_layout_plan(flow->catalog, role.type)->is_polymorphic &&
		   hc_request_fit(flow->heap, &block, role.type->size) == HC_FIT_LOOSE) {
		hc_claim_block(flow, id,
			       hc_role_for(flow->naming, HC_ROLE_OBJECT, role.tier, role.type));
	}
}

void hc_resolve_inner_objects(struct hc_flow *flow)
{
	struct enclosers enclosers = {0};

	hc_flow_finish(flow);
	for (size_t i = 0; i < flow->inner.count && !hc_cancelled(); i++) {
		resolve(flow, &enclosers, flow->inner.items[i]);
		hc_flow_finish(flow);
	}
	flow->inner.count = 0;
	free(enclosers.types.items);
	hc_map_deinit(&enclosers.ranges);
	hc_map_deinit(&enclosers.tables);
}
