#include "naming/evidence.h"

enum {
	SAMPLED_ELEMENTS = 4,
	SHORTEST_TEXT = 3,
	MOST_NESTING = 8,
	SLOTS_FOR_A_FLAW = 32,
	MOST_CHECKED_SLOTS = 512
};

size_t hc_object_text_length(const struct hc_naming *naming, const struct hc_object *object,
			     size_t most)
{
	size_t length = 0;
	uint64_t byte;

	while (length < most && hc_object_read(naming->heap->mem, object, length, 1, &byte) &&
	       ((byte >= ' ' && byte < 0x7f) || byte == '\n' || byte == '\t' || byte == '\r'))
		length++;
	return length;
}

// Small numbers and their negatives serve as markers.
static bool is_null_or_marker(const struct hc_naming *naming, uint64_t value)
{
	return value < HC_PAGE ||
	       (naming->heap->mem->word == 4 ? UINT32_MAX : UINT64_MAX) - value < HC_PAGE;
}

static bool is_mapped(const struct hc_naming *naming, uint64_t address)
{
	return hc_heap_region(naming->heap, address) ||
	       hc_mem_segment(naming->heap->mem, address) ||
	       hc_core_mapping(naming->catalog->core, address);
}

static bool may_point_to(const struct hc_naming *naming, uint64_t address,
			 const struct hc_layout *type)
{
	if (type->form == HC_FORM_FUNCTION) {
		const struct hc_segment *segment = hc_mem_segment(naming->heap->mem, address);
		if (segment)
			return segment->flags & HC_EXECUTE;
	}
	return is_mapped(naming, address);
}

static void weigh(const struct hc_naming *naming, const struct hc_object *object,
		  struct hc_layout *type, bool deep, struct hc_evidence *evidence,
		  unsigned nesting);

static void weigh_struct_target(const struct hc_naming *naming, const struct hc_allocation *block,
				uint64_t offset, struct hc_layout *type,
				struct hc_evidence *evidence)
{
	const struct hc_role *held = hc_role_of(naming, block->id);
	struct hc_object target = hc_block_object(block, offset);

	if (held->kind >= HC_ROLE_OBJECT && hc_role_contains(naming, held, offset, type)) {
		evidence->typed += held->tier == HC_TIER_GUESS ? 2 : 3;
	} else if (hc_layout_plan(naming->catalog, type)->is_polymorphic &&
		   hc_has_class(naming, block->id)) {
		evidence->plain++; // the class may be derived in a way that is not known here
	} else if ((held->kind >= HC_ROLE_OBJECT && held->tier != HC_TIER_GUESS) ||
		   type->size > target.size) {
		// A pool of bytes may hold anything, and an array's end is a valid pointer.
		evidence->against += !offset;
	} else {
		struct hc_evidence inner = {0};
		weigh(naming, &target, type, false, &inner, 0);
		if (inner.against > inner.neutral / 2)
			evidence->against++;
		else if (!offset && !inner.against &&
			 hc_request_fit(naming->heap, block, type->size) == HC_FIT_TIGHT)
			evidence->typed += 2;
		else
			evidence->plain++;
	}
}

static bool starts_with_pointer(const struct hc_naming *naming, const struct hc_object *object)
{
	uint64_t value;

	return hc_object_read(naming->heap->mem, object, 0, naming->heap->mem->word, &value) &&
	       (hc_mem_segment(naming->heap->mem, value) ||
		hc_core_mapping(naming->catalog->core, value));
}

static void weigh_target(const struct hc_naming *naming, uint64_t address, struct hc_layout *type,
			 struct hc_evidence *evidence)
{
	hc_id id = hc_heap_find(naming->heap, address);

	if (type->form == HC_FORM_FUNCTION) {
		evidence->typed += 2;
		return;
	}
	if (!hc_heap_is_used(naming->heap, id)) {
		evidence->plain += !hc_heap_region(naming->heap, address);
		return;
	}
	naming->typing->has_left_scope |= !hc_bit_test(naming->scope, id);
	struct hc_allocation block = hc_heap_get(naming->heap, id);
	uint64_t offset = address - block.address;
	struct hc_object target = hc_block_object(&block, offset);
	type = hc_layout_complete(naming->catalog, type);
	if (type->form >= HC_FORM_STRUCT && !type->is_declaration) {
		weigh_struct_target(naming, &block, offset, type, evidence);
	} else if (!strcmp(type->name, "char") && starts_with_pointer(naming, &target)) {
		evidence->odd++; // a pool of bytes might, but an object is likelier
	} else if (!strcmp(type->name, "char") &&
		   hc_object_text_length(naming, &target, SHORTEST_TEXT + 3) >= SHORTEST_TEXT) {
		evidence->plain += 2;
	} else {
		const struct hc_role *held = hc_role_of(naming, id);
		bool is_at_odds = type->size && held->kind == HC_ROLE_OBJECT && !offset &&
				  held->tier != HC_TIER_GUESS && !hc_layout_is_byte(type) &&
				  !hc_role_contains(naming, held, 0, type);
		*(is_at_odds ? &evidence->against : &evidence->plain) += 1;
	}
}

static void weigh_container(const struct hc_naming *naming, const struct hc_object *object,
			    const struct hc_binding *binding, struct hc_evidence *evidence)
{
	struct hc_container container;
	enum hc_container_state state =
		hc_container_read(naming->heap, binding, object, &container);

	// A broken container is never one that was merely not set.
	evidence->against += state == HC_CONTAINER_BROKEN ? 2 : 0;
	evidence->neutral += state != HC_CONTAINER_BROKEN;
	if (state == HC_CONTAINER_HOLDS)
		evidence->typed += 3;
	else if (state == HC_CONTAINER_EMPTY && container.capacity)
		evidence->typed += 2; // a short string points into itself
}

static void weigh_slot(const struct hc_naming *naming, const struct hc_object *place,
		       const struct hc_slot *slot, bool deep, struct hc_evidence *evidence,
		       unsigned nesting)
{
	uint64_t value;

	switch (slot->kind) {
	case HC_SLOT_POINTER:
		hc_object_word(naming->heap->mem, place, 0, &value);
		if (is_null_or_marker(naming, value)) {
			evidence->neutral++;
			evidence->against += deep && value > 1 && value < HC_PAGE;
		} else if (!may_point_to(naming, value & naming->heap->mem->address_mask,
					 slot->type)) {
			evidence->against++;
		} else {
			evidence->neutral++;
			if (deep)
				weigh_target(naming, value & naming->heap->mem->address_mask,
					     slot->type, evidence);
		}
		break;
	case HC_SLOT_CONTAINER:
		weigh_container(naming, place, slot->type->binding, evidence);
		break;
	case HC_SLOT_ARRAY: {
		// Later elements may never have been set, so they can only speak for the type.
		for (uint64_t i = 0; i < HC_MIN(slot->count, deep ? SAMPLED_ELEMENTS : 1); i++) {
			struct hc_object element = hc_object_from(place, i * slot->type->size);
			unsigned against = evidence->against;
			weigh(naming, &element, slot->type, deep, evidence, nesting + 1);
			evidence->against =
				i || (!deep && slot->count > 1) ? against : evidence->against;
		}
		break;
	}
	case HC_SLOT_CHOICE: {
		const struct hc_member *active =
			hc_active_case(naming->heap->mem, place, slot->type);
		struct hc_object inner = hc_object_from(place, active ? active->offset : 0);
		if (active)
			weigh(naming, &inner, active->type, deep, evidence, nesting + 1);
		else
			evidence->against += !place->known;
		break;
	}
	case HC_SLOT_VTABLE:
		if (hc_object_word(naming->heap->mem, place, 0, &value) &&
		    !hc_core_module(naming->catalog->core, value))
			evidence->against += MOST_CHECKED_SLOTS;
		break;
	case HC_SLOT_SMALL:
		hc_object_read(naming->heap->mem, place, 0, slot->type->size, &value);
		evidence->against += deep && value > slot->count;
		break;
	case HC_SLOT_TEXT:
	case HC_SLOT_UNION:
		break;
	}
}

static void weigh(const struct hc_naming *naming, const struct hc_object *object,
		  struct hc_layout *type, bool deep, struct hc_evidence *evidence, unsigned nesting)
{
	const struct hc_scan_plan *plan = hc_layout_plan(naming->catalog, type);

	for (size_t i = 0; nesting < MOST_NESTING && i < plan->slots.count &&
			   evidence->neutral + evidence->against < MOST_CHECKED_SLOTS;
	     i++) {
		struct hc_object place = hc_object_from(object, plan->slots.items[i].offset);
		weigh_slot(naming, &place, &plan->slots.items[i], deep, evidence, nesting);
	}
}

bool hc_is_plausible(const struct hc_naming *naming, const struct hc_object *object,
		     struct hc_layout *type)
{
	struct hc_evidence evidence = {0};

	weigh(naming, object, type, false, &evidence, 0);
	return evidence.against <= evidence.neutral;
}

bool hc_is_sound(const struct hc_naming *naming, const struct hc_object *object,
		 struct hc_layout *type)
{
	struct hc_evidence evidence = {0};

	weigh(naming, object, type, false, &evidence, 0);
	return evidence.against * SLOTS_FOR_A_FLAW <= evidence.neutral;
}

// Text at the very start says little: any buffer may have that.
static void weigh_text(const struct hc_naming *naming, const struct hc_object *object,
		       const struct hc_slot *slot, struct hc_evidence *evidence)
{
	struct hc_object place = hc_object_from(object, slot->offset);
	struct hc_object before = hc_object_from(object, slot->offset ? slot->offset - 1 : 0);
	size_t length = hc_object_text_length(naming, &place, HC_MIN(slot->count, HC_PAGE));
	uint64_t end = 0;

	if (length < slot->count)
		hc_object_read(naming->heap->mem, &place, length, 1, &end);
	if (length < SHORTEST_TEXT || end)
		return;
	if (!slot->offset)
		evidence->plain++;
	else if (hc_object_text_length(naming, &before, 1))
		evidence->neutral++;
	else
		evidence->typed += 2;
}

// True for a word that cannot be a number: text, or the address of a block.
static bool is_no_number(const struct hc_naming *naming, const struct hc_object *place)
{
	uint64_t value;

	hc_object_word(naming->heap->mem, place, 0, &value);
	return value && (hc_heap_is_used(naming->heap, hc_heap_find_start(naming->heap, value)) ||
			 hc_object_text_length(naming, place, 8) == 8);
}

bool hc_has_address_for_number(const struct hc_naming *naming, const struct hc_object *object,
			       struct hc_layout *type)
{
	const struct hc_mem *mem = naming->heap->mem;
	uint64_t value;

	// With 32 bits, too many numbers are addresses by chance.
	for (uint64_t rest = mem->word == 8 ? hc_layout_plan(naming->catalog, type)->number_words
					    : 0;
	     rest; rest &= rest - 1)
		if (hc_object_word(mem, object, (uint64_t)__builtin_ctzll(rest) * mem->word,
				   &value) &&
		    value > UINT32_MAX &&
		    (hc_heap_region(naming->heap, value) ||
		     hc_core_module(naming->catalog->core, value)))
			return true;
	return false;
}

struct hc_misfits hc_find_misfits(const struct hc_naming *naming, const struct hc_allocation *block,
				  uint64_t number_words, uint64_t pointer_words)
{
	const struct hc_mem *mem = naming->heap->mem;
	struct hc_misfits misfits = {0};

	for (unsigned i = 0; i < HC_MIN(block->size / mem->word, 64); i++) {
		uint64_t value = hc_block_word(naming->heap, block, i), bit = 1ULL << i;
		if (!value)
			continue;
		struct hc_object place = hc_block_object(block, i * mem->word);
		misfits.nonzero |= bit;
		if (number_words & bit && is_no_number(naming, &place))
			misfits.as_number |= bit;
		if (pointer_words & bit &&
		    (is_null_or_marker(naming, value)
			     ? value > 1 && value < HC_PAGE
			     : !is_mapped(naming, value & mem->address_mask)))
			misfits.as_pointer |= bit;
	}
	return misfits;
}

struct hc_evidence hc_weigh_block(const struct hc_naming *naming, const struct hc_allocation *block,
				  uint64_t offset, struct hc_layout *type)
{
	const struct hc_scan_plan *plan = hc_layout_plan(naming->catalog, type);
	struct hc_object object = hc_block_object(block, offset);
	struct hc_evidence evidence = {0};
	unsigned word = naming->heap->mem->word;

	for (uint64_t rest = plan->number_words; rest && !evidence.against; rest &= rest - 1) {
		struct hc_object place = hc_object_from(&object, __builtin_ctzll(rest) * word);
		evidence.against += is_no_number(naming, &place);
	}
	if (evidence.against)
		return evidence;
	weigh(naming, &object, type, true, &evidence, 0);
	HC_EACH(slot, &plan->slots)
		if (slot->kind == HC_SLOT_TEXT)
			weigh_text(naming, &object, slot, &evidence);
	return evidence;
}

// A union does not say which member it holds. One is taken only where it alone makes sense.
const struct hc_member *hc_active_member(const struct hc_naming *naming,
					 const struct hc_object *object, struct hc_layout *type)
{
	const struct hc_member *best = NULL;
	unsigned best_points = 0;
	bool is_tied = false;

	HC_EACH(member, &type->members) {
		struct hc_evidence evidence = {0};
		if (!hc_layout_plan(naming->catalog, member->type)->has_pointers ||
		    (best && best->type == member->type))
			continue;
		weigh(naming, object, member->type, true, &evidence, 0);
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
