#include "naming/passes.h"

struct hc_naming *hc_naming_create(const struct hc_roots *roots, struct hc_binaries *binaries,
				   const uint64_t *anchored, struct hc_caveats *caveats)
{
	struct hc_naming *naming = HC_NEW(struct hc_naming);

	*naming =
		(struct hc_naming){roots, roots->heap, binaries,
				   .holders = hc_alloc_table(roots->heap->count, sizeof(uint64_t))};
	hc_labels_init(&naming->labels, roots->heap->count);
	hc_types_find_containers(naming);
	hc_types_find_objects(naming);
	naming->flow = hc_dwarf_create(naming, anchored, caveats);
	hc_types_name_the_rest(naming);
	hc_dwarf_name_owners(naming->flow);
	return naming;
}

void hc_naming_destroy(struct hc_naming *naming)
{
	hc_dwarf_destroy(naming->flow);
	hc_labels_deinit(&naming->labels);
	free(naming->holders);
	free(naming->spare_words.items);
	free(naming->types); // for transition.h
	free(naming);
}

bool hc_naming_fill(const struct hc_naming *naming, const struct hc_allocation *allocation,
		    struct hc_fill *out)
{
	return hc_dwarf_fill(naming->flow, allocation, out) ||
	       hc_types_pattern_fill(naming, allocation, out);
}
