// Plans: the places in an object of some type that may lead to other objects.
#pragma once

#include <heapcore/debuginfo/members.h>

void hc_layout_make_plan(struct hc_catalog *catalog, struct hc_layout *type);

// Planning a type opens and plans all that it contains, but not what it points to.
static inline const struct hc_scan_plan *hc_layout_plan(struct hc_catalog *catalog,
							struct hc_layout *type)
{
	if (!type->is_planned)
		hc_layout_make_plan(catalog, type);
	return &type->plan;
}

// True for a pointer, or a struct such as list_head, which only links to its like.
bool hc_layout_is_link(struct hc_catalog *catalog, struct hc_layout *type);

// Gets a pointer, a container or a union, with the bytes from there on.
typedef void hc_slot_visitor(void *context, const struct hc_object *place,
			     const struct hc_slot *slot);

// Visits the slots of up to `count` adjacent objects of a planned type, through their arrays and
// active cases. It reads no DWARF, so threads may call it at once.
void hc_visit_slots(const struct hc_mem *mem, const struct hc_object *objects,
		    const struct hc_layout *type, uint64_t count, hc_slot_visitor *visit,
		    void *context);
