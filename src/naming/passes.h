// The passes of naming, in their order.
#pragma once

#include <heapcore/naming/contents.h>
#include <heapcore/naming/fields.h>
#include <heapcore/naming/signatures.h>
#include <heapcore/naming/variables.h>

void hc_types_find_containers(struct hc_naming *types);
void hc_types_find_objects(struct hc_naming *types);
struct hc_dwarf *hc_dwarf_create(struct hc_naming *types, const uint64_t *anchored,
				 struct hc_caveats *caveats);
void hc_types_name_the_rest(struct hc_naming *types);
void hc_dwarf_name_owners(struct hc_dwarf *dwarf);

void hc_dwarf_destroy(struct hc_dwarf *dwarf);
bool hc_dwarf_fill(struct hc_dwarf *dwarf, const struct hc_allocation *allocation,
		   struct hc_fill *out);
bool hc_types_pattern_fill(const struct hc_naming *types, const struct hc_allocation *allocation,
			   struct hc_fill *out);

static inline bool hc_is_by_vtable(const struct hc_label *label)
{
	return label->source == HC_FROM_VTABLE && label->confidence == HC_SURE_TYPE;
}
