// Scans typed objects, and makes a claim for each pointer in them.
#include "naming/spread.h"

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

enum {
	DEEPEST_SCAN = 16, // what lies deeper waits as a task
	MOST_VISITED = 1 << 22,
	FARTHEST_PART = 4096,
	COUNT_REACH = 32 // bytes between a pointer and the number that may be its length
};

static void follow_pointer(struct hc_dwarf *dwarf, const struct hc_object *place,
			   struct hc_layout *target, enum hc_tier tier);

static enum hc_tier at_most_likely(enum hc_tier tier)
{
	return HC_MAX(tier, HC_TIER_LIKELY);
}

static void scan_slot(struct hc_dwarf *dwarf, const struct hc_object *place,
		      const struct hc_slot *slot, enum hc_tier tier)
{
	const struct hc_member *active = NULL;

	switch (slot->kind) {
	case HC_SLOT_POINTER:
		return follow_pointer(dwarf, place, slot->type, tier);
	case HC_SLOT_CONTAINER:
		return hc_follow_container(dwarf, place, slot->type, tier);
	case HC_SLOT_ARRAY:
		return hc_scan(dwarf, place, slot->type, slot->count, tier);
	case HC_SLOT_CHOICE:
		active = hc_active_case(dwarf, place, slot->type);
		break;
	case HC_SLOT_UNION:
		active = hc_active_member(dwarf, place, slot->type);
		tier = at_most_likely(tier);
		break;
	default:
		break;
	}
	if (active) {
		struct hc_object inner = hc_object_from(place, active->offset);
		hc_scan(dwarf, &inner, active->type, 1, tier);
	}
}

void hc_scan(struct hc_dwarf *dwarf, const struct hc_object *object, struct hc_layout *type,
	     uint64_t count, enum hc_tier tier)
{
	const struct hc_plan *plan = hc_plan(dwarf, type);

	if (!plan->has_pointers || !type->size)
		return;
	count = HC_MIN(count, count == 1 ? object->size >= type->size : object->size / type->size);
	if (dwarf->depth >= DEEPEST_SCAN) {
		if (object->address && count)
			HC_PUSH(&dwarf->now, {object->address, count, type, HC_NO_ID, tier});
		return;
	}
	dwarf->depth++;
	for (uint64_t i = 0; i < count && (i % HC_PAGE != HC_PAGE - 1 || !hc_cancelled()); i++) {
		HC_EACH(slot, &plan->slots) {
			struct hc_object place =
				hc_object_from(object, i * type->size + slot->offset);
			scan_slot(dwarf, &place, slot, tier);
		}
	}
	dwarf->depth--;
}

void hc_scan_doubtful(struct hc_dwarf *dwarf, const struct hc_object *object,
		      struct hc_layout *type, uint64_t count, enum hc_tier tier)
{
	if (!type->size || !hc_plan(dwarf, type)->has_pointers)
		return;
	for (uint64_t i = 0; i < HC_MIN(count, object->size / type->size) && !hc_cancelled(); i++) {
		struct hc_object element = hc_object_from(object, i * type->size);
		if (!(count == 1 ? hc_is_sound : hc_is_plausible)(dwarf, &element, type))
			return;
		hc_scan(dwarf, &element, type, 1, at_most_likely(tier));
	}
}

// The flexible member of an object that has the rest of its block to itself.
static void scan_tail(struct hc_dwarf *dwarf, const struct hc_object *object,
		      struct hc_layout *type, enum hc_tier tier)
{
	const struct hc_plan *plan = hc_plan(dwarf, type);

	if (plan->tail && plan->tail_offset < object->size &&
	    hc_plan(dwarf, plan->tail)->has_pointers)
		HC_PUSH(&dwarf->later, {object->address + plan->tail_offset,
					(object->size - plan->tail_offset) / plan->tail->size,
					plan->tail, HC_NO_ID, tier});
}

void hc_take_object(struct hc_dwarf *dwarf, const struct hc_allocation *block, uint32_t number)
{
	if (hc_claim(dwarf, block->id, number) != HC_TAKEN)
		return;
	struct hc_role role = dwarf->roles.items[number];
	struct hc_object object = hc_object_of(block, role.offset);
	hc_scan(dwarf, &object, role.type, 1, role.tier);
	scan_tail(dwarf, &object, role.type, role.tier);
}

// The role that a vtable gives, or HC_DISPUTED where DWARF does not have its class.
static uint32_t role_by_vtable(struct hc_dwarf *dwarf, const struct hc_signature *signature)
{
	const struct hc_module *module = hc_core_module(dwarf->catalog.core, signature->address);
	struct hc_layout *type =
		hc_catalog_find(&dwarf->catalog, module, signature->inner_name ?: signature->name);

	if (!type)
		return HC_DISPUTED;
	uint64_t offset = hc_align_up(signature->inner_offset, hc_plan(dwarf, type)->alignment);
	return hc_role_add(dwarf, (struct hc_role){HC_SHAPE_OBJECT, HC_TIER_SURE, type, offset,
						   .is_dynamic = true});
}

void hc_take_by_vtable(struct hc_dwarf *dwarf, const struct hc_allocation *block)
{
	const struct hc_signature *signature =
		hc_signatures_of(dwarf->signatures, dwarf->heap, block);

	if (!signature || !signature->is_named ||
	    (signature->inner_name && !hc_signature_holds_inner(signature, dwarf->heap, block)))
		return;
	uint64_t *known = hc_map_at(&dwarf->roles_by_vtable, signature->address);
	if (!*known)
		*known = role_by_vtable(dwarf, signature);
	if (*known == HC_DISPUTED)
		return;
	struct hc_role role = dwarf->roles.items[*known];
	enum hc_fit fit = hc_fit(block, role.offset + role.type->size);
	// With room to spare it may be the first of an array, or the first member of something.
	role.shape = HC_SHAPE_PART;
	if (fit != HC_FIT_NOT)
		hc_take_object(dwarf, block,
			       fit == HC_FIT_ROOMY ? hc_role_add(dwarf, role) : *known);
}

// True the first time. Past a limit, objects go unscanned so that memory stays bounded.
static bool is_first_visit(struct hc_dwarf *dwarf, uint64_t address, const struct hc_layout *type,
			   uint64_t count)
{
	if (dwarf->visited.count >= MOST_VISITED)
		return false;
	uint64_t *longest =
		hc_map_at(&dwarf->visited, hc_hash_mix(hc_hash_mix(0, address), (uintptr_t)type));
	if (count <= *longest * 2 && *longest)
		return false;
	*longest = count;
	return true;
}

// True where the block's role accounts for its pointers, unlike a pool of bytes.
static bool is_covered(struct hc_dwarf *dwarf, hc_id id)
{
	struct hc_role role = hc_role_of(dwarf, id);
	uint64_t offset;

	if (role.shape < HC_SHAPE_OBJECT)
		return dwarf->role_of[id] == HC_DISPUTED;
	struct hc_layout *element = hc_role_element(dwarf, &role, &offset);
	const struct hc_layout *tail = element ? hc_plan(dwarf, element)->tail : NULL;
	return !element || !(hc_layout_is_byte(element) || (tail && hc_layout_is_byte(tail)));
}

void hc_scan_later(struct hc_dwarf *dwarf, uint64_t address, struct hc_layout *type, uint64_t count,
		   enum hc_tier tier)
{
	if (!count || !type->size || !hc_plan(dwarf, type)->has_pointers ||
	    address % type->plan.alignment)
		return;
	hc_id id = hc_heap_find(dwarf->heap, address);
	uint64_t end;
	if (id == HC_NO_ID) {
		const struct hc_root_range *root =
			HC_RANGE_FIND(&dwarf->types->roots->ranges, address);
		end = root ? root->range.end : address;
	} else if (hc_heap_is_used(dwarf->heap, id) && !is_covered(dwarf, id)) {
		struct hc_allocation block = hc_heap_get(dwarf->heap, id);
		end = block.address + block.size;
	} else {
		return;
	}
	count = HC_MIN(count, (end - address) / type->size);
	if (count && is_first_visit(dwarf, address, type, count))
		HC_PUSH(&dwarf->later, {address, count, type, id, tier});
}

// Looks beside the pointer, and before the array as new[] does, for its length or its end.
static bool is_counted(struct hc_dwarf *dwarf, const struct hc_object *place,
		       const struct hc_allocation *block, uint64_t offset, uint64_t stride)
{
	unsigned word = dwarf->mem->word;
	uint64_t cookie =
		offset >= word ? hc_allocation_word(dwarf->heap, block, offset - word) : 0;
	const uint8_t *around =
		hc_mem_view(dwarf->mem, place->address - COUNT_REACH, 2 * COUNT_REACH + word);
	enum hc_fit least = offset ? HC_FIT_LOOSE : HC_FIT_TIGHT;

	if (cookie > 1 && cookie <= block->size &&
	    hc_fit(block, offset + cookie * stride) >= HC_FIT_LOOSE)
		return true;
	for (unsigned at = 0; around && offset <= COUNT_REACH && at <= 2 * COUNT_REACH;
	     at += sizeof(uint32_t)) {
		uint64_t count = hc_load(around + at, sizeof(uint32_t));
		uint64_t bytes = hc_load(around + at, word) - block->address - offset;
		if (bytes <= block->size && bytes % stride == 0)
			count = bytes / stride;
		if (count > 1 && count <= block->size &&
		    hc_fit(block, offset + count * stride) >= least)
			return true;
	}
	return false;
}

static void claim_part(struct hc_dwarf *dwarf, const struct hc_object *place,
		       const struct hc_allocation *block, uint64_t offset, struct hc_layout *type,
		       enum hc_tier tier)
{
	struct hc_object object = hc_object_of(block, offset);
	struct hc_role role = {HC_SHAPE_PART, tier, type,
			       .offset = offset < FARTHEST_PART ? offset : HC_NO_FIELD};
	struct hc_role held = hc_role_of(dwarf, block->id);
	bool is_first = held.shape < HC_SHAPE_PART;

	if (is_covered(dwarf, block->id) ||
	    !(offset ? hc_is_sound : hc_is_plausible)(dwarf, &object, type))
		return;
	if (held.type == type && held.offset != role.offset)
		hc_bit_set(dwarf->pooled, block->id);
	enum hc_outcome outcome = hc_claim(dwarf, block->id, hc_role_add(dwarf, role));
	if (outcome == HC_TAKEN) {
		HC_PUSH(&dwarf->parts, block->id);
		(is_counted(dwarf, place, block, offset, type->size) ? hc_bit_set : hc_bit_clear)(
			dwarf->counted, block->id);
		if (offset <= COUNT_REACH)
			scan_tail(dwarf, &object, type, tier);
	}
	// A block's role is the mark of the first part's visit; only further parts need the table.
	if (outcome == HC_TAKEN && is_first && role.offset == offset)
		HC_PUSH(&dwarf->later, {object.address, 1, type, block->id, tier});
	else if (outcome != HC_ALREADY || role.offset != offset)
		hc_scan_later(dwarf, object.address, type, 1, tier);
}

static bool is_whole(struct hc_dwarf *dwarf, const struct hc_allocation *block,
		     struct hc_layout *type)
{
	const struct hc_plan *plan = hc_plan(dwarf, type);

	if (plan->tail)
		return plan->tail_offset <= block->size;
	if (type->language == HC_LANGUAGE_RUST)
		return hc_fit(block, type->size) >= HC_FIT_LOOSE;
	// Without a vtable's word for it, a polymorphic object may be of any derived class.
	return hc_fit(block, type->size) == HC_FIT_TIGHT && type->form != HC_FORM_POINTER &&
	       !(plan->is_polymorphic &&
		 !hc_is_by_vtable(hc_naming_label(dwarf->types, block->id)));
}

// Iterators and the like, which say less than their container or its pattern.
static bool is_library_detail(const struct hc_layout *type)
{
	type = type->form == HC_FORM_POINTER ? type->target : type;
	return type->is_library && hc_starts_with(type->key, "std::_");
}

static void claim_target(struct hc_dwarf *dwarf, const struct hc_object *place,
			 const struct hc_allocation *block, uint64_t offset, struct hc_layout *type,
			 enum hc_tier tier)
{
	if (hc_is_by_vtable(hc_naming_label(dwarf->types, block->id))) {
		if (dwarf->role_of[block->id] == HC_NO_ROLE)
			hc_take_by_vtable(dwarf, block);
		if (!offset && !hc_plan(dwarf, type)->is_polymorphic)
			return;
		// Only a struct whose first member is the vtable's class knows better.
		struct hc_role held = hc_role_of(dwarf, block->id);
		if (offset || !held.type || held.type == type ||
		    !hc_layout_contains(&dwarf->catalog, type, 0, held.type)) {
			if (type->size && type->size <= block->size - offset &&
			    held.shape < HC_SHAPE_OBJECT)
				hc_scan_later(dwarf, block->address + offset, type, 1, tier);
			return;
		}
	}
	if (is_library_detail(type))
		return;
	if (hc_layout_is_number(type) || type->is_declaration) {
		if (!offset && type->size <= block->size)
			hc_claim(dwarf, block->id, hc_role_for(dwarf, HC_SHAPE_BYTES, tier, type));
	} else if (!offset && is_whole(dwarf, block, type)) {
		uint32_t role = hc_role_for(dwarf, HC_SHAPE_OBJECT, tier, type);
		struct hc_object object = hc_object_of(block, 0);
		if (dwarf->role_of[block->id] != role && hc_is_plausible(dwarf, &object, type))
			hc_take_object(dwarf, block, role);
	} else if (type->size && type->size <= block->size - offset &&
		   offset % hc_plan(dwarf, type)->alignment == 0 &&
		   !(offset && hc_heap_is_header(dwarf->heap, block->address + offset))) {
		claim_part(dwarf, place, block, offset, type, tier);
	}
}

static void follow_pointer(struct hc_dwarf *dwarf, const struct hc_object *place,
			   struct hc_layout *target, enum hc_tier tier)
{
	uint64_t address;

	if (target->form <= HC_FORM_FUNCTION || !hc_object_word(dwarf, place, 0, &address) ||
	    address < HC_PAGE)
		return;
	address &= dwarf->mem->address_mask;
	hc_id id = hc_heap_find(dwarf->heap, address);
	if (id == HC_NO_ID) {
		if (target->form >= HC_FORM_POINTER && !is_library_detail(target))
			hc_scan_later(dwarf, address, hc_layout_complete(&dwarf->catalog, target),
				      1, tier);
		return;
	}
	if (!hc_heap_is_used(dwarf->heap, id) ||
	    (dwarf->spares_anchored && hc_bit_test(dwarf->anchored, id)))
		return;
	struct hc_role held = hc_role_of(dwarf, id);
	if (held.shape == HC_SHAPE_OBJECT && held.type == target && held.tier <= tier)
		return;
	struct hc_allocation block;
	if (!hc_heap_used_at(dwarf->heap, address, &block))
		block = hc_heap_get(dwarf->heap, id);
	claim_target(dwarf, place, &block, address - block.address,
		     hc_layout_complete(&dwarf->catalog, target), tier);
}

void hc_finish_sure_tasks(struct hc_dwarf *dwarf)
{
	while (dwarf->now.count && !hc_cancelled()) {
		struct hc_task task = HC_POP(&dwarf->now);
		struct hc_object object =
			hc_object_at(dwarf, task.address, task.count * task.type->size);
		hc_scan(dwarf, &object, task.type, task.count, task.tier);
	}
}

void hc_finish_tasks(struct hc_dwarf *dwarf)
{
	for (hc_finish_sure_tasks(dwarf); dwarf->later.count && !hc_cancelled();
	     hc_finish_sure_tasks(dwarf)) {
		struct hc_task task = HC_POP(&dwarf->later);
		if (task.block != HC_NO_ID && is_covered(dwarf, task.block))
			continue;
		struct hc_object object =
			hc_object_at(dwarf, task.address, task.count * task.type->size);
		hc_scan_doubtful(dwarf, &object, task.type, task.count, task.tier);
	}
}
