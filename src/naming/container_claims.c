#include "naming/container_claims.h"

#include "naming/evidence.h"

#include <heapcore/containers/probe.h>

enum {
	MOST_RIVALS = 4
};

// A probe has verified the header of a node or a table, and that stays.
static void set_header(struct hc_flow *flow, const struct hc_container *container, hc_id id,
		       enum hc_container_part part)
{
	struct hc_container_table *table = flow->naming->containers;
	unsigned pattern = hc_container_table_pattern(table, id);

	if (!container->binding->is_shared && (!pattern || part == HC_PART_ELEMENTS) &&
	    hc_container_table_header(table, id) != container->header)
		hc_container_table_set(table, &flow->writer, id, pattern, container->header);
}

// A value that Rust has moved leaves a copy behind, whose length may be out of date. The longest
// of the rivals counts, and none is trusted to say which words are spare.
static bool outdoes_rival(struct hc_flow *flow, const struct hc_container *container)
{
	uint64_t header = hc_naming_header(flow->naming, container->block.id);
	struct hc_fill fill;

	if (container->binding->is_shared || !container->knows_length ||
	    (header && header == container->header))
		return false;
	bool is_known = hc_naming_fill(flow->naming, &container->block, &fill);
	if (is_known && fill.elements == container->length)
		return false;
	return ++*hc_map_at(&flow->rivals, container->block.id) <= MOST_RIVALS &&
	       (!is_known || fill.elements < container->length);
}

// A variable that was dropped may point to a block that now holds something else.
static bool starts_plausibly(const struct hc_container_claim *claim,
			     const struct hc_container *container)
{
	if (claim->type->language != HC_LANGUAGE_RUST || !container->length ||
	    container->is_dropped || container->decoder->is_keyed)
		return true;
	struct hc_object first = hc_block_object(
		&container->block, container->prefix + container->first * container->element_size);
	return hc_is_plausible(claim->flow->naming, &first, container->element);
}

static bool claim_value(const struct hc_container_claim *claim,
			const struct hc_container *container)
{
	struct hc_flow *flow = claim->flow;
	const char *name = container->binding->name;
	struct hc_role role = {HC_ROLE_OBJECT, claim->tier, container->element,
			       .offset = container->prefix};

	// It was reached by a handle of the concrete type, or by another like this one.
	if (role.offset && hc_role_of(flow->naming, container->block.id)->kind >= HC_ROLE_OBJECT)
		return false;
	if (role.offset)
		role.name = hc_catalog_text(flow->catalog, "%.*s<%s>", (int)strcspn(name, "<"),
					    name, container->element->name);
	return hc_claim_block(flow, container->block.id, hc_role_add(flow->naming, role)) ==
	       HC_TAKEN;
}

// Malloc's rounding behind a node still holds what an earlier block left there.
static void note_rounding(struct hc_flow *flow, const struct hc_container *container,
			  const struct hc_allocation *node)
{
	uint64_t size = hc_align_up(hc_container_use(container, node, HC_PART_NODE).capacity,
				    flow->mem->word);

	if (size < node->size && hc_request_fits(flow->heap, node, size))
		hc_list_references(
			flow->heap, node,
			(struct hc_range){node->address + size, node->address + node->size},
			&flow->spare_words);
}

bool hc_claim_container_block(struct hc_container_visitor *visitor,
			      const struct hc_container *container,
			      const struct hc_allocation *block, enum hc_container_part part)
{
	const struct hc_container_claim *claim = (const struct hc_container_claim *)visitor;
	struct hc_flow *flow = claim->flow;
	struct hc_typing *typing = flow->naming->typing;
	bool is_array = part == HC_PART_ELEMENTS;

	if (part == HC_PART_VALUE)
		return claim_value(claim, container);
	if (is_array && !starts_plausibly(claim, container))
		return false;
	enum hc_claim_outcome outcome = hc_claim_block(
		flow, block->id,
		hc_role_for(flow->naming, hc_role_kind_of(part), claim->tier, claim->type));
	if (outcome == HC_REFUSED ||
	    (outcome == HC_ALREADY && !(is_array && outdoes_rival(flow, container))))
		return false;
	set_header(flow, container, block->id, part);
	if (part == HC_PART_NODE && !container->decoder->has_arrays && claim->tier != HC_TIER_GUESS)
		note_rounding(flow, container, block);
	if (is_array && container->knows_length && !container->header) {
		*hc_map_at(&typing->fills_by_id, block->id) = typing->fills.count;
		HC_PUSH(&typing->fills, hc_container_fill(container, block, part));
	}
	return true;
}

void hc_note_spare_capacity(struct hc_container_visitor *visitor,
			    const struct hc_container *container, const struct hc_allocation *block,
			    struct hc_range range)
{
	const struct hc_container_claim *claim = (const struct hc_container_claim *)visitor;

	// Where there is a pattern, the probe has seen to it.
	range.start = hc_align_up(range.start, container->heap->mem->word);
	if (claim->tier != HC_TIER_GUESS && !hc_naming_pattern(claim->flow->naming, block->id))
		hc_list_references(container->heap, block, range, &claim->flow->spare_words);
}

void hc_keep_spare_words(struct hc_flow *flow)
{
	hc_u64s words = {0};

	HC_EACH(slot, &flow->spare_words) {
		hc_id id = hc_heap_find(flow->heap, *slot);
		if (id != HC_NO_ID && hc_role_of(flow->naming, id)->type &&
		    !hc_map_find(&flow->rivals, id))
			HC_PUSH(&words, *slot);
	}
	if (!words.count) // the naming goes on sharing the survey's
		return;
	HC_EACH(slot, &flow->naming->spare_words)
		HC_PUSH(&words, *slot);
	hc_sort_distinct(&words);
	flow->naming->spare_words = words;
}
