#include "naming/disputes.h"

#include <heapcore/util/work.h>

struct withdrawal {
	struct hc_container_visitor visitor;
	struct hc_flow *flow;
	const struct hc_layout *type; // of the container in hand
};

// The block's own pointers are looked at in their turn, as if it had been disputed too.
static bool withdraw(struct hc_flow *flow, hc_id id, const struct hc_layout *type)
{
	struct hc_naming *naming = flow->naming;
	const struct hc_role *role = hc_role_of(naming, id);

	if (role->type != type || role->is_dynamic || hc_bit_test(flow->confirmed, id))
		return false;
	hc_role_assign(naming, id, naming->typing->none);
	HC_PUSH(&flow->disputes, {id, role});
	return true;
}

static bool withdraw_block(struct hc_container_visitor *visitor,
			   const struct hc_container *container, const struct hc_allocation *block,
			   enum hc_container_part part)
{
	const struct withdrawal *withdrawal = (const struct withdrawal *)visitor;
	uint64_t header = hc_naming_header(withdrawal->flow->naming, block->id);

	return (!header || header == container->header) &&
	       withdraw(withdrawal->flow, block->id,
			part == HC_PART_VALUE ? container->element : withdrawal->type);
}

static void visit_slot(void *context, const struct hc_object *place, const struct hc_slot *slot)
{
	struct hc_flow *flow = context;
	struct hc_container container;
	uint64_t value;

	if (slot->kind == HC_SLOT_CONTAINER) {
		struct withdrawal withdrawal = {{.block = withdraw_block}, flow, slot->type};
		hc_container_walk(
			&container,
			hc_container_read(flow->heap, slot->type->binding, place, &container),
			&withdrawal.visitor);
	} else if (slot->kind == HC_SLOT_UNION) {
		HC_EACH(member, &slot->type->members)
			hc_visit_slots(flow->mem, place, member->type, 1, visit_slot, flow);
	} else if (hc_object_word(flow->mem, place, 0, &value)) {
		hc_id id = hc_heap_find(flow->heap, value);
		if (id != HC_NO_ID && hc_role_of(flow->naming, id)->kind < HC_ROLE_ELEMENTS)
			withdraw(flow, id, hc_layout_complete(flow->catalog, slot->type));
	}
}

static void scan_as(struct hc_flow *flow, const struct hc_allocation *block,
		    const struct hc_role *role)
{
	const struct hc_binding *binding =
		role->kind >= HC_ROLE_ELEMENTS ? role->type->binding : NULL;
	bool has_many = hc_role_has_many(role);
	struct hc_node_values own = {.count = has_many ? UINT64_MAX : 1};

	own.type = hc_role_element(role, &own.offset);
	bool is_struct = binding && binding->values->type;
	for (size_t i = 0; i < (is_struct ? HC_LENGTH(binding->values) : 1); i++) {
		const struct hc_node_values *values = is_struct ? &binding->values[i] : &own;
		struct hc_object first = hc_block_object(block, values->offset);
		if (values->type)
			hc_visit_slots(flow->mem, &first, values->type, values->count, visit_slot,
				       flow);
	}
}

void hc_withdraw_disputed_roles(struct hc_flow *flow)
{
	while (flow->disputes.count && !hc_cancelled()) {
		struct hc_lost_role lost = HC_POP(&flow->disputes);
		struct hc_allocation block = hc_heap_get(flow->heap, lost.id);
		if (hc_naming_header(flow->naming, lost.id) &&
		    !hc_naming_pattern(flow->naming, lost.id))
			flow->naming->containers->entries[lost.id] = 0;
		scan_as(flow, &block, lost.role);
	}
}
