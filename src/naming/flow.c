#include "naming/flow.h"

#include "naming/container_claims.h"
#include "naming/evidence.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	DEEPEST_SCAN = 16, // what lies deeper waits as a task
	MOST_VISITED = 1 << 22,
	FARTHEST_INNER = 4096,
	COUNT_REACH = 32 // bytes between a pointer and the number that may be its length
};

struct flow_scan {
	struct hc_flow *flow;
	enum hc_tier tier;
};

static void follow_pointer(struct hc_flow *flow, const struct hc_object *place,
			   struct hc_layout *target, enum hc_tier tier);
static void scan_later(struct hc_flow *flow, uint64_t address, struct hc_layout *type,
		       uint64_t count, enum hc_tier tier);

static enum hc_tier at_most_likely(enum hc_tier tier)
{
	return HC_MAX(tier, HC_TIER_LIKELY);
}

static void scan_elements(struct hc_container_visitor *visitor,
			  const struct hc_container *container, const struct hc_object *first,
			  struct hc_layout *type, uint64_t count)
{
	const struct hc_container_claim *claim = (const struct hc_container_claim *)visitor;
	bool may_be_unset = !container->knows_length && !container->decoder->node_noun &&
			    !container->decoder->is_keyed;

	(may_be_unset ? hc_flow_scan_doubtful : hc_flow_scan)(claim->flow, first, type, count,
							      claim->tier);
}

static void follow_container(struct hc_flow *flow, const struct hc_object *place,
			     struct hc_layout *type, enum hc_tier tier)
{
	struct hc_container_claim claim = {
		{hc_claim_container_block, scan_elements, hc_note_spare_capacity},
		flow,
		type,
		tier};
	struct hc_container container;
	enum hc_container_state state =
		hc_container_read(flow->heap, type->binding, place, &container);

	if (state == HC_CONTAINER_ELSEWHERE && !container.first)
		scan_later(flow, container.data, container.element, container.length, tier);
	hc_container_walk(&container, state, &claim.visitor);
}

void hc_flow_follow_slot(struct hc_flow *flow, const struct hc_object *place,
			 const struct hc_slot *slot, enum hc_tier tier)
{
	if (slot->kind == HC_SLOT_POINTER)
		return follow_pointer(flow, place, slot->type, tier);
	if (slot->kind == HC_SLOT_CONTAINER)
		return follow_container(flow, place, slot->type, tier);
	const struct hc_member *active = hc_active_member(flow->naming, place, slot->type);
	if (active) {
		struct hc_object inner = hc_object_from(place, active->offset);
		hc_flow_scan(flow, &inner, active->type, 1, at_most_likely(tier));
	}
}

static void visit_slot(void *context, const struct hc_object *place, const struct hc_slot *slot)
{
	const struct flow_scan *scan = context;

	hc_flow_follow_slot(scan->flow, place, slot, scan->tier);
}

void hc_flow_scan(struct hc_flow *flow, const struct hc_object *object, struct hc_layout *type,
		  uint64_t count, enum hc_tier tier)
{
	if (!hc_layout_plan(flow->catalog, type)->has_pointers || !type->size)
		return;
	if (flow->depth < DEEPEST_SCAN) {
		flow->depth++;
		hc_visit_slots(flow->mem, object, type, count, visit_slot,
			       &(struct flow_scan){flow, tier});
		flow->depth--;
	} else if (object->address && type->size <= object->size) {
		HC_PUSH(&flow->now, {object->address, HC_MIN(count, object->size / type->size),
				     type, HC_NO_ID, tier});
	}
}

void hc_flow_scan_doubtful(struct hc_flow *flow, const struct hc_object *object,
			   struct hc_layout *type, uint64_t count, enum hc_tier tier)
{
	if (!type->size || !hc_layout_plan(flow->catalog, type)->has_pointers)
		return;
	for (uint64_t i = 0; i < HC_MIN(count, object->size / type->size) && !hc_cancelled(); i++) {
		struct hc_object element = hc_object_from(object, i * type->size);
		if (!(count == 1 ? hc_is_sound : hc_is_plausible)(flow->naming, &element, type))
			return;
		hc_flow_scan(flow, &element, type, 1, at_most_likely(tier));
	}
}

// The flexible member of an object that has the rest of its block to itself.
static void scan_tail(struct hc_flow *flow, const struct hc_object *object, struct hc_layout *type,
		      enum hc_tier tier)
{
	const struct hc_scan_plan *plan = hc_layout_plan(flow->catalog, type);

	if (plan->tail && plan->tail_offset < object->size &&
	    hc_layout_plan(flow->catalog, plan->tail)->has_pointers)
		HC_PUSH(&flow->later, {object->address + plan->tail_offset,
				       (object->size - plan->tail_offset) / plan->tail->size,
				       plan->tail, HC_NO_ID, tier});
}

void hc_flow_scan_block(struct hc_flow *flow, const struct hc_allocation *block,
			const struct hc_role *role)
{
	struct hc_object object = hc_block_object(block, role->offset);

	hc_flow_scan(flow, &object, role->type, 1, role->tier);
	scan_tail(flow, &object, role->type, role->tier);
}

void hc_flow_take_object(struct hc_flow *flow, const struct hc_allocation *block,
			 const struct hc_role *role)
{
	if (hc_claim_block(flow, block->id, role) == HC_TAKEN)
		hc_flow_scan_block(flow, block, role);
}

// True the first time. Past a limit, objects go unscanned so that memory stays bounded.
static bool is_first_visit(struct hc_flow *flow, uint64_t address, const struct hc_layout *type,
			   uint64_t count)
{
	if (flow->visited.count >= MOST_VISITED) {
		flow->skipped_inner_objects = true;
		return false;
	}
	uint64_t *longest =
		hc_map_at(&flow->visited, hc_hash_mix(hc_hash_mix(0, address), (uintptr_t)type));
	if (count <= *longest * 2 && *longest)
		return false;
	*longest = count;
	return true;
}

// True where the block's role accounts for its pointers, unlike a pool of bytes.
static bool is_covered(struct hc_flow *flow, hc_id id)
{
	const struct hc_role *role = hc_role_of(flow->naming, id);
	uint64_t offset;

	if (role->kind < HC_ROLE_OBJECT)
		return role->is_disputed;
	struct hc_layout *element = hc_role_element(role, &offset);
	const struct hc_layout *tail =
		element ? hc_layout_plan(flow->catalog, element)->tail : NULL;
	return !element || !(hc_layout_is_byte(element) || (tail && hc_layout_is_byte(tail)));
}

// For objects that are no block of their own: each is scanned once, when nothing surer is left.
static void scan_later(struct hc_flow *flow, uint64_t address, struct hc_layout *type,
		       uint64_t count, enum hc_tier tier)
{
	if (!count || !type->size || !hc_layout_plan(flow->catalog, type)->has_pointers ||
	    address % type->plan.alignment)
		return;
	hc_id id = hc_heap_find(flow->heap, address);
	uint64_t end;
	if (id == HC_NO_ID) {
		const struct hc_root_range *root =
			HC_RANGE_FIND(&flow->naming->roots->ranges, address);
		end = root ? root->range.end : address;
	} else if (hc_heap_is_used(flow->heap, id) && !is_covered(flow, id)) {
		struct hc_allocation block = hc_heap_get(flow->heap, id);
		end = block.address + block.size;
	} else {
		return;
	}
	count = HC_MIN(count, (end - address) / type->size);
	if (count && is_first_visit(flow, address, type, count))
		HC_PUSH(&flow->later, {address, count, type, id, tier});
}

// Looks beside the pointer, and before the array as new[] does, for its length or its end.
static bool is_counted(struct hc_flow *flow, const struct hc_object *place,
		       const struct hc_allocation *block, uint64_t offset, uint64_t stride)
{
	unsigned word = flow->mem->word;
	uint64_t cookie = offset >= word ? hc_allocation_word(flow->heap, block, offset - word) : 0;
	const uint8_t *around =
		hc_mem_view(flow->mem, place->address - COUNT_REACH, 2 * COUNT_REACH + word);
	enum hc_fit least = offset ? HC_FIT_LOOSE : HC_FIT_TIGHT;

	if (cookie > 1 && cookie <= block->size &&
	    hc_request_fit(flow->heap, block, offset + cookie * stride) >= HC_FIT_LOOSE)
		return true;
	for (unsigned at = 0; around && offset <= COUNT_REACH && at <= 2 * COUNT_REACH;
	     at += sizeof(uint32_t)) {
		uint64_t count = hc_load(around + at, sizeof(uint32_t));
		uint64_t bytes = hc_load(around + at, word) - block->address - offset;
		if (bytes <= block->size && bytes % stride == 0)
			count = bytes / stride;
		if (count > 1 && count <= block->size &&
		    hc_request_fit(flow->heap, block, offset + count * stride) >= least)
			return true;
	}
	return false;
}

static void claim_inner(struct hc_flow *flow, const struct hc_object *place,
			const struct hc_allocation *block, uint64_t offset, struct hc_layout *type,
			enum hc_tier tier)
{
	struct hc_object object = hc_block_object(block, offset);
	struct hc_role role = {HC_ROLE_INNER, tier, .type = type,
			       .offset = offset < FARTHEST_INNER ? offset : HC_NO_OFFSET};
	const struct hc_role *held = hc_role_of(flow->naming, block->id);
	bool is_first = held->kind < HC_ROLE_INNER;

	if (is_covered(flow, block->id) ||
	    !(offset ? hc_is_sound : hc_is_plausible)(flow->naming, &object, type))
		return;
	if (held->type == type && held->offset != role.offset)
		hc_bit_set(flow->pooled, block->id);
	enum hc_claim_outcome outcome =
		hc_claim_block(flow, block->id, hc_role_add(flow->naming, role));
	if (outcome == HC_TAKEN) {
		HC_PUSH(&flow->inner, block->id);
		(is_counted(flow, place, block, offset, type->size) ? hc_bit_set : hc_bit_clear)(
			flow->counted, block->id);
		if (offset <= COUNT_REACH)
			scan_tail(flow, &object, type, tier);
	}
	// A block's role is the mark of the first object's visit; only further ones need the table.
	if (outcome == HC_TAKEN && is_first && role.offset == offset)
		HC_PUSH(&flow->later, {object.address, 1, type, block->id, tier});
	else if (outcome != HC_ALREADY || role.offset != offset)
		scan_later(flow, object.address, type, 1, tier);
}

static bool is_whole(struct hc_flow *flow, const struct hc_allocation *block,
		     struct hc_layout *type)
{
	const struct hc_scan_plan *plan = hc_layout_plan(flow->catalog, type);

	if (plan->tail)
		return plan->tail_offset <= block->size;
	if (type->language == HC_LANGUAGE_RUST)
		return hc_request_fit(flow->heap, block, type->size) >= HC_FIT_LOOSE;
	// Without a vtable's word for it, a polymorphic object may be of any derived class.
	return hc_request_fit(flow->heap, block, type->size) == HC_FIT_TIGHT &&
	       type->form != HC_FORM_POINTER &&
	       !(plan->is_polymorphic && !hc_has_class(flow->naming, block->id));
}

// Iterators and the like, which say less than their container or its pattern.
static bool is_library_detail(const struct hc_layout *type)
{
	type = type->form == HC_FORM_POINTER ? type->target : type;
	return type->is_library && (hc_starts_with(type->key, "std::_") ||
				    hc_starts_with(type->key, "boost::multi_index::detail::"));
}

static void claim_target(struct hc_flow *flow, const struct hc_object *place,
			 const struct hc_allocation *block, uint64_t offset, struct hc_layout *type,
			 enum hc_tier tier)
{
	if (hc_has_class(flow->naming, block->id)) {
		if (!offset && !hc_layout_plan(flow->catalog, type)->is_polymorphic)
			return;
		// Only a struct whose first member is the vtable's class knows better.
		const struct hc_role *held = hc_role_of(flow->naming, block->id);
		if (offset || !held->type || held->type == type ||
		    !hc_layout_contains(flow->catalog, type, 0, held->type)) {
			if (type->size && type->size <= block->size - offset &&
			    held->kind < HC_ROLE_OBJECT)
				scan_later(flow, block->address + offset, type, 1, tier);
			return;
		}
	}
	if (is_library_detail(type))
		return;
	// One wrong guess would otherwise spread along any list, since most pointers look alike.
	struct hc_object target = hc_block_object(block, offset);
	if (tier == HC_TIER_GUESS && type->form == HC_FORM_STRUCT &&
	    hc_has_address_for_number(flow->naming, &target, type))
		return;
	if (hc_layout_is_number(type) || type->is_declaration) {
		if (!offset && type->size <= block->size)
			hc_claim_block(flow, block->id,
				       hc_role_for(flow->naming, HC_ROLE_BYTES, tier, type));
	} else if (!offset && is_whole(flow, block, type)) {
		const struct hc_role *role = hc_role_for(flow->naming, HC_ROLE_OBJECT, tier, type);
		struct hc_object object = hc_block_object(block, 0);
		if (hc_is_plausible(flow->naming, &object, type))
			hc_flow_take_object(flow, block, role);
	} else if (type->size && type->size <= block->size - offset &&
		   offset % hc_layout_plan(flow->catalog, type)->alignment == 0 &&
		   !(offset && hc_heap_is_header(flow->heap, block->address + offset))) {
		claim_inner(flow, place, block, offset, type, tier);
	}
}

static void follow_pointer(struct hc_flow *flow, const struct hc_object *place,
			   struct hc_layout *target, enum hc_tier tier)
{
	uint64_t address;

	if (target->form <= HC_FORM_FUNCTION || !hc_object_word(flow->mem, place, 0, &address) ||
	    address < HC_PAGE)
		return;
	address &= flow->mem->address_mask;
	hc_id id = hc_heap_find(flow->heap, address);
	if (id == HC_NO_ID) {
		if (target->form >= HC_FORM_POINTER && !is_library_detail(target))
			scan_later(flow, address, hc_layout_complete(flow->catalog, target), 1,
				   tier);
		return;
	}
	if (!hc_bit_test(flow->reach, id))
		return;
	const struct hc_role *held = hc_role_of(flow->naming, id);
	if (held->kind == HC_ROLE_OBJECT && held->type == target && held->tier <= tier)
		return hc_bit_set(flow->confirmed, id);
	struct hc_allocation block;
	if (!hc_heap_used_at(flow->heap, address, &block))
		block = hc_heap_get(flow->heap, id);
	claim_target(flow, place, &block, address - block.address,
		     hc_layout_complete(flow->catalog, target), tier);
}

void hc_flow_finish_sure(struct hc_flow *flow)
{
	while (flow->now.count && !hc_cancelled()) {
		struct hc_scan_task task = HC_POP(&flow->now);
		struct hc_object object =
			hc_heap_object(flow->heap, task.address, task.count * task.type->size);
		hc_flow_scan(flow, &object, task.type, task.count, task.tier);
	}
}

void hc_flow_finish(struct hc_flow *flow)
{
	for (hc_flow_finish_sure(flow); flow->later.count && !hc_cancelled();
	     hc_flow_finish_sure(flow)) {
		struct hc_scan_task task = HC_POP(&flow->later);
		if (task.block != HC_NO_ID && is_covered(flow, task.block))
			continue;
		struct hc_object object =
			hc_heap_object(flow->heap, task.address, task.count * task.type->size);
		hc_flow_scan_doubtful(flow, &object, task.type, task.count, task.tier);
	}
}
