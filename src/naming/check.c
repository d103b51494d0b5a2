// Whether bytes can be of a type.
#include "naming/spread.h"

#include <heapcore/util/text.h>

enum {
	CHUNK_GRANULE = 16,
	SMALLEST_REQUEST = 9, // all smaller ones get the same chunk
	LARGEST_PAGE = 64 << 10,
	SAMPLED_ELEMENTS = 4,
	SHORTEST_TEXT = 3,
	MOST_NESTING = 8,
	SLOTS_FOR_A_FLAW = 32,
	MOST_CHECKED_SLOTS = 512
};

enum hc_fit hc_fit(const struct hc_allocation *block, uint64_t bytes)
{
	if (bytes > block->size)
		return HC_FIT_NOT;
	uint64_t spare = block->size - HC_MIN(HC_MAX(bytes, SMALLEST_REQUEST), block->size);
	if (block->region->arena == HC_NO_ARENA) {
		if (spare < HC_PAGE + 2 * CHUNK_GRANULE)
			return HC_FIT_TIGHT;
		return spare < LARGEST_PAGE + 2 * CHUNK_GRANULE ? HC_FIT_LOOSE : HC_FIT_ROOMY;
	}
	if (spare < CHUNK_GRANULE)
		return HC_FIT_TIGHT;
	return spare < 2 * CHUNK_GRANULE ? HC_FIT_LOOSE : HC_FIT_ROOMY;
}

size_t hc_text_length(const struct hc_dwarf *dwarf, const struct hc_object *object, size_t most)
{
	size_t length = 0;
	uint64_t byte;

	while (length < most && hc_object_read(dwarf, object, length, 1, &byte) &&
	       ((byte >= ' ' && byte < 0x7f) || byte == '\n' || byte == '\t' || byte == '\r'))
		length++;
	return length;
}

// Small numbers and their negatives serve as markers.
static bool is_null_or_marker(const struct hc_dwarf *dwarf, uint64_t value)
{
	return value < HC_PAGE ||
	       (dwarf->mem->word == 4 ? UINT32_MAX : UINT64_MAX) - value < HC_PAGE;
}

static bool may_point_to(const struct hc_dwarf *dwarf, uint64_t address,
			 const struct hc_layout *type)
{
	if (type->form == HC_FORM_FUNCTION) {
		const struct hc_segment *segment = hc_mem_segment(dwarf->mem, address);
		if (segment)
			return segment->flags & HC_EXECUTE;
	}
	return hc_heap_region(dwarf->heap, address) || hc_mem_segment(dwarf->mem, address) ||
	       hc_core_mapping(dwarf->catalog.core, address);
}

static void weigh_struct_target(struct hc_dwarf *dwarf, const struct hc_allocation *block,
				uint64_t offset, struct hc_layout *type,
				struct hc_evidence *evidence)
{
	struct hc_role held = hc_role_of(dwarf, block->id);
	struct hc_object target = hc_object_of(block, offset);

	if (held.shape >= HC_SHAPE_OBJECT && hc_role_contains(dwarf, &held, offset, type)) {
		evidence->typed += held.tier == HC_TIER_GUESS ? 2 : 3;
	} else if (hc_plan(dwarf, type)->is_polymorphic &&
		   hc_is_by_vtable(hc_naming_label(dwarf->types, block->id))) {
		evidence->plain++; // the class may be derived in a way that is not known here
	} else if ((held.shape >= HC_SHAPE_OBJECT && held.tier != HC_TIER_GUESS) ||
		   type->size > target.size) {
		// A pool of bytes may hold anything, and an array's end is a valid pointer.
		evidence->against += !offset;
	} else {
		struct hc_evidence inner = {0};
		hc_weigh(dwarf, &target, type, false, &inner);
		if (inner.against > inner.neutral / 2)
			evidence->against++;
		else if (!offset && !inner.against && hc_fit(block, type->size) == HC_FIT_TIGHT)
			evidence->typed += 2;
		else
			evidence->plain++;
	}
}

static bool starts_with_pointer(const struct hc_dwarf *dwarf, const struct hc_object *object)
{
	uint64_t value;

	return hc_object_read(dwarf, object, 0, dwarf->mem->word, &value) &&
	       (hc_mem_segment(dwarf->mem, value) || hc_core_mapping(dwarf->catalog.core, value));
}

static void weigh_target(struct hc_dwarf *dwarf, uint64_t address, struct hc_layout *type,
			 struct hc_evidence *evidence)
{
	hc_id id = hc_heap_find(dwarf->heap, address);

	if (type->form == HC_FORM_FUNCTION) {
		evidence->typed += 2;
		return;
	}
	if (!hc_heap_is_used(dwarf->heap, id)) {
		evidence->plain += !hc_heap_region(dwarf->heap, address);
		return;
	}
	struct hc_allocation block = hc_heap_get(dwarf->heap, id);
	uint64_t offset = address - block.address;
	struct hc_object target = hc_object_of(&block, offset);
	type = hc_layout_complete(&dwarf->catalog, type);
	if (type->form >= HC_FORM_STRUCT && !type->is_declaration) {
		weigh_struct_target(dwarf, &block, offset, type, evidence);
	} else if (!strcmp(type->name, "char") && starts_with_pointer(dwarf, &target)) {
		evidence->odd++; // a pool of bytes might, but an object is likelier
	} else if (!strcmp(type->name, "char") &&
		   hc_text_length(dwarf, &target, SHORTEST_TEXT + 3) >= SHORTEST_TEXT) {
		evidence->plain += 2;
	} else {
		struct hc_role held = hc_role_of(dwarf, id);
		bool is_at_odds = type->size && held.shape == HC_SHAPE_OBJECT && !offset &&
				  held.tier != HC_TIER_GUESS && !hc_layout_is_byte(type) &&
				  !hc_role_contains(dwarf, &held, 0, type);
		*(is_at_odds ? &evidence->against : &evidence->plain) += 1;
	}
}

static void weigh_container(struct hc_dwarf *dwarf, const struct hc_object *object,
			    const struct hc_container *container, struct hc_evidence *evidence)
{
	struct hc_extent extent;
	enum hc_state state = hc_extent_read(dwarf, object, container, &extent);

	// A broken container is never one that was merely not set.
	evidence->against += state == HC_STATE_BROKEN ? 2 : 0;
	evidence->neutral += state != HC_STATE_BROKEN;
	if (state == HC_STATE_HOLDS)
		evidence->typed += 3;
	else if (state == HC_STATE_EMPTY && container->kind == HC_STD_STRING)
		evidence->typed += 2; // it points into itself
}

static void weigh(struct hc_dwarf *dwarf, const struct hc_object *object, struct hc_layout *type,
		  bool deep, struct hc_evidence *evidence, unsigned nesting);

static void weigh_slot(struct hc_dwarf *dwarf, const struct hc_object *place,
		       const struct hc_slot *slot, bool deep, struct hc_evidence *evidence,
		       unsigned nesting)
{
	uint64_t value;

	switch (slot->kind) {
	case HC_SLOT_POINTER:
		hc_object_word(dwarf, place, 0, &value);
		if (is_null_or_marker(dwarf, value)) {
			evidence->neutral++;
			evidence->against += deep && value > 1 && value < HC_PAGE;
		} else if (!may_point_to(dwarf, value & dwarf->mem->address_mask, slot->type)) {
			evidence->against++;
		} else {
			evidence->neutral++;
			if (deep)
				weigh_target(dwarf, value & dwarf->mem->address_mask, slot->type,
					     evidence);
		}
		break;
	case HC_SLOT_CONTAINER:
		weigh_container(dwarf, place, slot->type->container, evidence);
		break;
	case HC_SLOT_ARRAY: {
		// Later elements may never have been set, so they can only speak for the type.
		for (uint64_t i = 0; i < HC_MIN(slot->count, deep ? SAMPLED_ELEMENTS : 1); i++) {
			struct hc_object element = hc_object_from(place, i * slot->type->size);
			unsigned against = evidence->against;
			weigh(dwarf, &element, slot->type, deep, evidence, nesting + 1);
			evidence->against =
				i || (!deep && slot->count > 1) ? against : evidence->against;
		}
		break;
	}
	case HC_SLOT_CHOICE: {
		const struct hc_member *active = hc_active_case(dwarf, place, slot->type);
		struct hc_object inner = hc_object_from(place, active ? active->offset : 0);
		if (active)
			weigh(dwarf, &inner, active->type, deep, evidence, nesting + 1);
		else
			evidence->against += !place->known;
		break;
	}
	case HC_SLOT_VTABLE:
		if (hc_object_word(dwarf, place, 0, &value) &&
		    !hc_core_module(dwarf->catalog.core, value))
			evidence->against += MOST_CHECKED_SLOTS;
		break;
	case HC_SLOT_SMALL:
		hc_object_read(dwarf, place, 0, slot->type->size, &value);
		evidence->against += deep && value > slot->count;
		break;
	case HC_SLOT_TEXT:
	case HC_SLOT_UNION:
		break;
	}
}

static void weigh(struct hc_dwarf *dwarf, const struct hc_object *object, struct hc_layout *type,
		  bool deep, struct hc_evidence *evidence, unsigned nesting)
{
	const struct hc_plan *plan = hc_plan(dwarf, type);

	for (size_t i = 0; nesting < MOST_NESTING && i < plan->slots.count &&
			   evidence->neutral + evidence->against < MOST_CHECKED_SLOTS;
	     i++) {
		struct hc_object place = hc_object_from(object, plan->slots.items[i].offset);
		weigh_slot(dwarf, &place, &plan->slots.items[i], deep, evidence, nesting);
	}
}

void hc_weigh(struct hc_dwarf *dwarf, const struct hc_object *object, struct hc_layout *type,
	      bool deep, struct hc_evidence *evidence)
{
	weigh(dwarf, object, type, deep, evidence, 0);
}

bool hc_is_plausible(struct hc_dwarf *dwarf, const struct hc_object *object, struct hc_layout *type)
{
	struct hc_evidence evidence = {0};

	hc_weigh(dwarf, object, type, false, &evidence);
	return evidence.against <= evidence.neutral;
}

bool hc_is_sound(struct hc_dwarf *dwarf, const struct hc_object *object, struct hc_layout *type)
{
	struct hc_evidence evidence = {0};

	hc_weigh(dwarf, object, type, false, &evidence);
	return evidence.against * SLOTS_FOR_A_FLAW <= evidence.neutral;
}

// Text at the very start says little: any buffer may have that.
static void weigh_text(struct hc_dwarf *dwarf, const struct hc_object *object,
		       const struct hc_slot *slot, struct hc_evidence *evidence)
{
	struct hc_object place = hc_object_from(object, slot->offset);
	struct hc_object before = hc_object_from(object, slot->offset ? slot->offset - 1 : 0);
	size_t length = hc_text_length(dwarf, &place, HC_MIN(slot->count, HC_PAGE));
	uint64_t end = 0;

	if (length < slot->count)
		hc_object_read(dwarf, &place, length, 1, &end);
	if (length < SHORTEST_TEXT || end)
		return;
	if (!slot->offset)
		evidence->plain++;
	else if (hc_text_length(dwarf, &before, 1))
		evidence->neutral++;
	else
		evidence->typed += 2;
}

struct hc_evidence hc_weigh_block(struct hc_dwarf *dwarf, const struct hc_allocation *block,
				  uint64_t offset, struct hc_layout *type)
{
	const struct hc_plan *plan = hc_plan(dwarf, type);
	struct hc_object object = hc_object_of(block, offset);
	struct hc_evidence evidence = {0};
	unsigned word = dwarf->mem->word;
	uint64_t value;

	for (uint64_t rest = plan->number_words; rest && !evidence.against; rest &= rest - 1) {
		struct hc_object place = hc_object_from(&object, __builtin_ctzll(rest) * word);
		hc_object_word(dwarf, &place, 0, &value);
		evidence.against +=
			hc_text_length(dwarf, &place, 8) == 8 ||
			hc_heap_is_used(dwarf->heap, hc_heap_find_start(dwarf->heap, value));
	}
	if (evidence.against)
		return evidence;
	hc_weigh(dwarf, &object, type, true, &evidence);
	HC_EACH(slot, &plan->slots)
		if (slot->kind == HC_SLOT_TEXT)
			weigh_text(dwarf, &object, slot, &evidence);
	return evidence;
}

const struct hc_member *hc_active_case(struct hc_dwarf *dwarf, const struct hc_object *object,
				       const struct hc_layout *type)
{
	uint64_t tag;

	return hc_object_read(dwarf, object, type->tag_offset, type->tag_size, &tag)
		       ? hc_layout_case(type, tag)
		       : NULL;
}

// A union does not say which member it holds. One is taken only where it alone makes sense.
const struct hc_member *hc_active_member(struct hc_dwarf *dwarf, const struct hc_object *object,
					 struct hc_layout *type)
{
	const struct hc_member *best = NULL;
	unsigned best_points = 0;
	bool is_tied = false;

	HC_EACH(member, &type->members) {
		struct hc_evidence evidence = {0};
		if (!hc_plan(dwarf, member->type)->has_pointers ||
		    (best && best->type == member->type))
			continue;
		hc_weigh(dwarf, object, member->type, true, &evidence);
		bool is_untyped =
			member->type->form == HC_FORM_POINTER && !member->type->target->size;
		unsigned points = evidence.typed + evidence.plain + is_untyped * evidence.plain;
		if (evidence.against || !points || points < best_points)
			continue;
		is_tied = points == best_points;
		best = member;
		best_points = points;
	}
	return is_tied ? NULL : best;
}
