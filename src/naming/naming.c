// The namers, and their order.
#include <heapcore/naming/naming.h>

#include "naming/candidates.h"
#include "naming/classes.h"
#include "naming/container_claims.h"
#include "naming/descriptors.h"
#include "naming/disputes.h"
#include "naming/gobject.h"
#include "naming/guess.h"
#include "naming/inner.h"
#include "naming/looks.h"
#include "naming/object_flow.h"
#include "naming/owners.h"
#include "naming/runtime.h"
#include "naming/script_names.h"
#include "naming/shapes.h"
#include "naming/tagged.h"
#include "naming/variables.h"

#include <heapcore/util/work.h>

// No variable leads to a block that is leaked, or that only stale words hold.
static void follow_variables(struct hc_naming *naming)
{
	if (naming->flow->request.scope)
		return;
	hc_progress_begin("following types", 0);
	HC_EACH(variable, &naming->survey->variables->all) {
		hc_flow_scan(naming->flow, &(*variable)->object, (*variable)->type, 1,
			     HC_TIER_SURE);
		hc_flow_finish_sure(naming->flow);
	}
}

static void follow_objects(struct hc_naming *naming)
{
	hc_flow_from_objects(naming->flow);
	hc_resolve_inner_objects(naming->flow);
	hc_withdraw_disputed_roles(naming->flow);
}

static void follow_descriptors(struct hc_naming *naming)
{
	for (size_t index = 0; hc_sweep_for_descriptors(naming->flow, index); index++)
		hc_resolve_inner_objects(naming->flow);
}

// A namer works on the blocks of the naming's scope, and may build on the labels of those before
// it.
typedef void namer(struct hc_naming *naming);

static namer *const type_namers[] = {
	hc_name_classes,  hc_name_runtime_blocks, follow_variables,
	follow_objects,	  follow_descriptors,
	hc_guess_types, // after those, since it learns from them
	hc_name_gobjects, hc_name_tagged_blocks,  NULL,
};

static namer *const fallback_namers[] = {hc_name_after_owners, hc_name_by_looks, NULL};

static void run(struct hc_naming *naming, namer *const *namers)
{
	for (; *namers && !hc_cancelled(); namers++)
		(*namers)(naming);
}

// In a pool, the place of the first object that was found means nothing.
static void unplace_pooled_objects(struct hc_flow *flow)
{
	HC_EACH_BIT(id, flow->pooled, flow->heap->count) {
		struct hc_role role = *hc_role_of(flow->naming, id);
		role.offset = HC_NO_OFFSET;
		if (role.kind == HC_ROLE_INNER && !role.is_dynamic)
			hc_role_assign(flow->naming, id, hc_role_add(flow->naming, role));
	}
}

static void find_types(struct hc_naming *naming, struct hc_naming_request request)
{
	const struct hc_heap *heap = naming->heap;
	struct hc_flow flow = {naming,
			       heap,
			       heap->mem,
			       naming->catalog,
			       request,
			       naming->scope,
			       hc_candidates_create(naming, NULL),
			       .counted = hc_bitmap_create(heap->count),
			       .pooled = hc_bitmap_create(heap->count),
			       .confirmed = hc_bitmap_create(heap->count)};

	naming->flow = &flow;
	run(naming, type_namers);
	unplace_pooled_objects(&flow);
	hc_keep_spare_words(&flow);
	if (flow.skipped_inner_objects)
		hc_caveats_note(naming->survey->caveats,
				"Too many objects lie inside other blocks to follow the types of "
				"all, so some blocks that they point to have no type.");
	naming->flow = NULL;

	void *owned[] = {flow.now.items,      flow.later.items,	     flow.inner.items,
			 flow.counted,	      flow.pooled,	     flow.confirmed,
			 flow.disputes.items, flow.spare_words.items};
	for (size_t i = 0; i < HC_LENGTH(owned); i++)
		free(owned[i]);
	hc_map_deinit(&flow.visited);
	hc_map_deinit(&flow.rivals);
	hc_descriptors_destroy(flow.descriptors);
	hc_candidates_destroy(flow.candidates);
}

struct hc_naming *hc_naming_create(const struct hc_survey *survey, struct hc_naming_request request)
{
	const struct hc_heap *heap = survey->roots->heap;
	struct hc_naming *naming = HC_NEW(struct hc_naming);

	*naming = (struct hc_naming){
		survey->roots,
		heap,
		.containers = request.scope ? hc_container_table_copy(survey->containers, heap,
								      request.scope)
					    : survey->containers,
		.survey = survey,
		.catalog = survey->catalog,
		.scope = request.scope ?: heap->used,
		.typing = hc_typing_create()};
	hc_labels_init(&naming->labels, heap->count, naming->typing->none);
	naming->spare_words = survey->spare_words;
	hc_name_shapes(naming);
	hc_name_script_blocks(naming);
	find_types(naming, request);
	hc_restore_script_blocks(naming);
	if (!naming->typing->has_left_scope)
		return naming;
	hc_naming_destroy(naming);
	return NULL;
}

void hc_naming_name_the_rest(struct hc_naming *naming)
{
	run(naming, fallback_namers);
}

void hc_naming_destroy(struct hc_naming *naming)
{
	if (!naming)
		return;
	if (naming->containers != naming->survey->containers)
		hc_container_table_destroy(naming->containers);
	hc_typing_destroy(naming->typing);
	hc_script_names_destroy(naming->scripts);
	hc_labels_deinit(&naming->labels);
	if (naming->spare_words.items != naming->survey->spare_words.items)
		free(naming->spare_words.items);
	free(naming);
}
