// Compiles a type, once, into the list of places that a scan must look at.
#include <heapcore/debuginfo/plan.h>

#include <heapcore/util/text.h>
#include <heapcore/util/work.h>

#include <dwarf.h>

enum {
	// A member with more slots stays one, so that plans cannot grow exponentially.
	MOST_FLATTENED = 64,
	SHORTEST_TEXT_ARRAY = 4
};

// Enumerators may be flags, so any combination of their bits passes. 0 where that says nothing.
static uint64_t largest_value(struct hc_layout *type)
{
	uint64_t bits = 1, value;

	if (type->form == HC_FORM_BOOL)
		return 1;
	HC_EACH_CHILD(child, &type->die)
		if (hc_die_number(&child, DW_AT_const_value, &value))
			bits |= value;
	return bits > UINT16_MAX || !dwarf_haschildren(&type->die)
		       ? 0
		       : UINT64_MAX >> __builtin_clzll(bits);
}

static void add_words(struct hc_scan_plan *plan, const struct hc_scan_plan *part, uint64_t offset,
		      unsigned word)
{
	if (offset % word || offset / word >= 64)
		return;
	plan->pointer_words |= part->pointer_words << offset / word;
	plan->number_words |= part->number_words << offset / word;
}

static void plan_array(struct hc_catalog *catalog, struct hc_layout *type,
		       struct hc_scan_plan *plan)
{
	struct hc_layout *element = type->target;
	const struct hc_scan_plan *part = hc_layout_plan(catalog, element);
	unsigned word = catalog->core->arch->word;

	plan->alignment = part->alignment;
	if (hc_layout_is_byte(element)) {
		if (type->count >= SHORTEST_TEXT_ARRAY && strstr(element->name, "char"))
			HC_PUSH(&plan->slots, {HC_SLOT_TEXT, 0, type->count, element});
		return;
	}
	if (!type->size)
		return;
	// The unused end of an array may hold anything, so only its first element counts here.
	add_words(plan, part, 0, word);
	plan->has_pointers = part->has_pointers;
	plan->is_polymorphic = part->is_polymorphic;
	if (part->slots.count)
		HC_PUSH(&plan->slots, {HC_SLOT_ARRAY, 0, type->count, element});
}

static void add_member(struct hc_catalog *catalog, struct hc_scan_plan *plan,
		       const struct hc_member *member)
{
	const struct hc_scan_plan *part = hc_layout_plan(catalog, member->type);

	plan->alignment = HC_MAX(plan->alignment, part->alignment);
	if (member->bits)
		return;
	if (member->name && hc_starts_with(member->name, "_vptr")) {
		HC_PUSH(&plan->slots, {.kind = HC_SLOT_VTABLE, .offset = member->offset});
		plan->is_polymorphic = true;
		return;
	}
	plan->has_pointers |= part->has_pointers;
	plan->is_polymorphic |= part->is_polymorphic && !member->offset;
	add_words(plan, part, member->offset, catalog->core->arch->word);
	if (part->slots.count > MOST_FLATTENED) {
		HC_PUSH(&plan->slots, {HC_SLOT_ARRAY, member->offset, 1, member->type});
		return;
	}
	HC_EACH(slot, &part->slots)
		HC_PUSH(&plan->slots,
			{slot->kind, member->offset + slot->offset, slot->count, slot->type});
}

// `T items[]`, or its older spellings with 0 and 1.
static void find_tail(struct hc_layout *type, struct hc_scan_plan *plan)
{
	if (!type->members.count || type->language == HC_LANGUAGE_RUST || type->is_library)
		return;
	const struct hc_member *last = &HC_LAST(&type->members);
	if (last->type->form == HC_FORM_ARRAY && last->type->count <= 1 &&
	    last->type->target->size) {
		plan->tail = last->type->target;
		plan->tail_offset = last->offset;
	} else if (last->type->plan.tail) {
		plan->tail = last->type->plan.tail;
		plan->tail_offset = last->offset + last->type->plan.tail_offset;
	}
}

static void add_alternatives(struct hc_catalog *catalog, struct hc_layout *type,
			     const hc_members *members, enum hc_slot_kind kind,
			     struct hc_scan_plan *plan)
{
	HC_EACH(member, members) {
		if (member->type->is_being_planned) // it would contain itself
			return;
		const struct hc_scan_plan *part = hc_layout_plan(catalog, member->type);
		plan->alignment = HC_MAX(plan->alignment, part->alignment);
		plan->has_pointers |= part->has_pointers;
	}
	if (members->count && (plan->has_pointers || kind == HC_SLOT_CHOICE))
		HC_PUSH(&plan->slots, {.kind = kind, .type = type});
}

static void plan_struct(struct hc_catalog *catalog, struct hc_layout *type,
			struct hc_scan_plan *plan)
{
	hc_layout_open(catalog, type);
	if (type->binding) {
		plan->alignment = catalog->core->arch->word;
		plan->has_pointers = true;
		HC_PUSH(&plan->slots, {.kind = HC_SLOT_CONTAINER, .type = type});
	} else if (type->form == HC_FORM_UNION) {
		add_alternatives(catalog, type, &type->members, HC_SLOT_UNION, plan);
	} else {
		HC_EACH(member, &type->members)
			add_member(catalog, plan, member);
		add_alternatives(catalog, type, &type->cases, HC_SLOT_CHOICE, plan);
		find_tail(type, plan);
		plan->has_pointers |=
			plan->tail && hc_layout_plan(catalog, plan->tail)->has_pointers;
	}
}

void hc_layout_make_plan(struct hc_catalog *catalog, struct hc_layout *type)
{
	unsigned word = catalog->core->arch->word;
	struct hc_scan_plan plan = {.alignment = 1};
	uint64_t stated;

	// A type that contains itself finds this empty plan.
	type->is_planned = true;
	type->plan = plan;
	if (catalog->depth >= 2 * HC_DEEPEST_TYPE)
		return;
	catalog->depth++;
	type->is_being_planned = true;
	if (type->form == HC_FORM_POINTER) {
		plan = (struct hc_scan_plan){
			.has_pointers = true, .pointer_words = 1, .alignment = word};
		HC_PUSH(&plan.slots, {.kind = HC_SLOT_POINTER, .type = type->target});
	} else if (hc_layout_is_number(type)) {
		plan.number_words = 1;
		plan.alignment = HC_MAX(HC_MIN(type->size & -type->size, word == 4 ? 4 : 16), 1);
		uint64_t largest = type->form >= HC_FORM_BOOL ? largest_value(type) : 0;
		if (largest && type->size <= sizeof(uint64_t))
			HC_PUSH(&plan.slots, {HC_SLOT_SMALL, 0, largest, type});
	} else if (type->form == HC_FORM_ARRAY) {
		plan_array(catalog, type, &plan);
	} else if (type->form >= HC_FORM_STRUCT) {
		plan_struct(catalog, type, &plan);
		if (type->die.addr && hc_die_number(&type->die, DW_AT_alignment, &stated) &&
		    stated && stated <= HC_PAGE)
			plan.alignment = stated & -stated;
	}
	type->is_being_planned = false;
	catalog->depth--;
	type->plan = plan;
}

struct slot_scan {
	const struct hc_mem *mem;
	hc_slot_visitor *visit;
	void *context;
};

static void visit_objects(const struct slot_scan *scan, const struct hc_object *objects,
			  const struct hc_layout *type, uint64_t count, unsigned nesting)
{
	enum {
		POLL_EVERY = 4096
	};

	if (!type->plan.has_pointers || !type->size || nesting > HC_DEEPEST_TYPE)
		return;
	count = HC_MIN(count,
		       count == 1 ? objects->size >= type->size : objects->size / type->size);
	for (uint64_t i = 0; i < count && ((i + 1) % POLL_EVERY || !hc_cancelled()); i++) {
		HC_EACH(slot, &type->plan.slots) {
			struct hc_object place =
				hc_object_from(objects, i * type->size + slot->offset);
			if (slot->kind == HC_SLOT_ARRAY) {
				visit_objects(scan, &place, slot->type, slot->count, nesting + 1);
			} else if (slot->kind == HC_SLOT_CHOICE) {
				const struct hc_member *active =
					hc_active_case(scan->mem, &place, slot->type);
				if (!active)
					continue;
				place = hc_object_from(&place, active->offset);
				visit_objects(scan, &place, active->type, 1, nesting + 1);
			} else if (slot->kind < HC_SLOT_VTABLE) {
				scan->visit(scan->context, &place, slot);
			}
		}
	}
}

void hc_visit_slots(const struct hc_mem *mem, const struct hc_object *objects,
		    const struct hc_layout *type, uint64_t count, hc_slot_visitor *visit,
		    void *context)
{
	visit_objects(&(struct slot_scan){mem, visit, context}, objects, type, count, 0);
}

bool hc_layout_is_link(struct hc_catalog *catalog, struct hc_layout *type)
{
	enum {
		MOST_LINK_WORDS = 4
	};
	const struct hc_scan_plan *plan = hc_layout_plan(catalog, type);

	if (type->form == HC_FORM_POINTER)
		return true;
	HC_EACH(slot, &plan->slots)
		if (slot->kind != HC_SLOT_SMALL &&
		    (slot->kind != HC_SLOT_POINTER ||
		     (slot->type != type && slot->type->target != type)))
			return false;
	return plan->has_pointers && type->size <= MOST_LINK_WORDS * catalog->core->arch->word;
}
