// Claims are settled in an order, and DWARF is read by one thread, so threads take only the steps
// for which neither matters: into a container whose blocks the probes have given to that very
// header. No other thread can reach those. All else waits, in address order, for the flow itself.
// It also makes the roles and labels that the threads lacked, so the objects go in waves of growing
// size.
#include "naming/object_flow.h"

#include <heapcore/util/work.h>

enum {
	LARGEST_WAVE = 64, // batches of HC_BLOCK_IDS ids
	DEEPEST = 8	   // containers within containers
};

// A slot that waits; or without one, the block at the address.
struct waiting {
	uint64_t address, size;
	const struct hc_slot *slot;
};
typedef HC_VEC(struct waiting) waiting_list;

struct wave {
	struct hc_naming *naming;
	const uint64_t *objects;
	size_t first_batch;
	waiting_list waiting[LARGEST_WAVE];
};

struct walker {
	struct hc_container_visitor visitor;
	struct hc_naming *naming;
	waiting_list waiting;
	hc_u32s taken;		// since the present object, in case a container must be given up
	struct hc_layout *type; // of the container in hand
	bool has_failed;	// at one of its blocks
	unsigned depth;
};

static void visit_slot(void *context, const struct hc_object *place, const struct hc_slot *slot);

static bool take_block(struct hc_container_visitor *visitor, const struct hc_container *container,
		       const struct hc_allocation *block, enum hc_container_part part)
{
	struct walker *walker = (struct walker *)visitor;
	struct hc_naming *naming = walker->naming;
	const struct hc_role *role =
		hc_role_known(naming->typing, hc_role_kind_of(part), HC_TIER_SURE, walker->type);
	bool is_own = role && hc_naming_pattern(naming, block->id) &&
		      hc_naming_header(naming, block->id) == container->header;
	// There is none for a label that has a role already.
	uint32_t label = is_own ? hc_role_known_label(naming->typing, role,
						      hc_labels_number(&naming->labels, block->id))
				: 0;

	walker->has_failed |= !label;
	if (walker->has_failed)
		return false;
	hc_labels_set(&naming->labels, block->id, label);
	HC_PUSH(&walker->taken, block->id);
	return true;
}

static void scan_elements(struct hc_container_visitor *visitor,
			  const struct hc_container *container, const struct hc_object *first,
			  struct hc_layout *type, uint64_t count)
{
	hc_visit_slots(container->heap->mem, first, type, count, visit_slot, visitor);
}

// False, with nothing changed, where the flow must do it.
static bool take_container(struct walker *walker, const struct hc_object *place,
			   struct hc_layout *type)
{
	const struct hc_binding *binding = type->binding;
	struct hc_layout *outer = walker->type;
	size_t taken = walker->taken.count, waiting = walker->waiting.count;
	struct hc_container container;

	if (walker->depth == DEEPEST || binding->decoder->is_dynamic ||
	    !binding->element->is_planned)
		return false;
	enum hc_container_state state =
		hc_container_read(walker->naming->heap, binding, place, &container);
	if (state == HC_CONTAINER_ELSEWHERE)
		return !binding->element->plan.has_pointers;
	walker->type = type;
	walker->depth++;
	hc_container_walk(&container, state, &walker->visitor);
	walker->depth--;
	walker->type = outer;
	if (!walker->has_failed)
		return true;
	while (walker->taken.count > taken) {
		hc_id id = HC_POP(&walker->taken);
		hc_labels_set(&walker->naming->labels, id,
			      hc_naming_label(walker->naming, id)->basis);
	}
	walker->waiting.count = waiting;
	walker->has_failed = false;
	return false;
}

// True where the pointer is null, or leads to an object whose vtable says as much or more.
static bool tells_nothing(const struct hc_naming *naming, const struct hc_object *place,
			  const struct hc_layout *target)
{
	uint64_t value;

	if (target->form <= HC_FORM_FUNCTION ||
	    !hc_object_word(naming->heap->mem, place, 0, &value) || value < HC_PAGE)
		return true;
	hc_id id = hc_heap_find(naming->heap, value);
	if (id == HC_NO_ID)
		return target->form < HC_FORM_POINTER;
	const struct hc_role *role = hc_role_of(naming, id);
	target = target->definition ?: target;
	return role->is_dynamic && role->kind == HC_ROLE_OBJECT && !target->is_declaration &&
	       (target == role->type || target->size < role->type->size);
}

static void visit_slot(void *context, const struct hc_object *place, const struct hc_slot *slot)
{
	struct walker *walker = context;

	if (slot->kind == HC_SLOT_POINTER
		    ? tells_nothing(walker->naming, place, slot->type)
		    : slot->kind == HC_SLOT_CONTAINER && take_container(walker, place, slot->type))
		return;
	HC_PUSH(&walker->waiting, {place->address, place->size, slot});
}

// An object's containers were mostly allocated right after it.
static void fetch_ahead(const struct hc_allocation *block, uint64_t *fetched)
{
	enum {
		LINE = 64,
		AHEAD = 3072
	};
	const struct hc_region *region = block->region;

	if (block->address > *fetched)
		*fetched = block->address + AHEAD - LINE;
	for (; region->bytes && *fetched < HC_MIN(block->address + AHEAD, region->range.end);
	     *fetched += LINE)
		__builtin_prefetch(region->bytes + (*fetched - region->range.start));
}

static void scan_batch(void *context, size_t index, unsigned worker)
{
	struct wave *wave = context;
	const struct hc_heap *heap = wave->naming->heap;
	size_t from = (wave->first_batch + index) * HC_BLOCK_IDS,
	       to = HC_MIN(from + HC_BLOCK_IDS, heap->count);
	struct walker walker = {
		{take_block, scan_elements, NULL}, wave->naming, .waiting = wave->waiting[index]};
	uint64_t fetched = 0;

	(void)worker;
	HC_EACH_ALLOCATION(block, heap, wave->objects, from, to) {
		hc_block_fetch_ahead(&block);
		const struct hc_role *role = hc_role_of(wave->naming, block.id);
		if (!role->is_dynamic) // a variable has led to a better role
			continue;
		fetch_ahead(&block, &fetched);
		struct hc_object object = hc_block_object(&block, role->offset);
		if (role->type->plan.tail)
			HC_PUSH(&walker.waiting, {block.address, block.size, NULL});
		else
			hc_visit_slots(heap->mem, &object, role->type, 1, visit_slot, &walker);
		walker.taken.count = 0;
	}
	wave->waiting[index] = walker.waiting;
	free(walker.taken.items);
}

static void follow_waiting(struct hc_flow *flow, const struct waiting *waiting)
{
	struct hc_object place = hc_heap_object(flow->heap, waiting->address, waiting->size);
	struct hc_allocation block;

	if (waiting->slot)
		hc_flow_follow_slot(flow, &place, waiting->slot, HC_TIER_SURE);
	else if (hc_heap_used_at(flow->heap, waiting->address, &block) &&
		 hc_role_of(flow->naming, block.id)->is_dynamic)
		hc_flow_scan_block(flow, &block, hc_role_of(flow->naming, block.id));
	hc_flow_finish_sure(flow);
}

static bool leads_on(const struct hc_label *label)
{
	return label->role->is_dynamic && label->role->type->plan.has_pointers;
}

void hc_flow_from_objects(struct hc_flow *flow)
{
	struct hc_naming *naming = flow->naming;
	size_t count = flow->heap->count;
	HC_FREE uint64_t *objects =
		hc_labels_select(&naming->labels, flow->heap, naming->scope, leads_on);
	struct wave wave = {naming, .objects = objects};

	hc_progress_begin("following types", 0);
	for (size_t size = 1, id = 0;
	     (id = hc_bitmap_next(objects, id, count)) < count && !hc_cancelled();
	     size = HC_MIN(2 * size, LARGEST_WAVE)) {
		wave.first_batch = id / HC_BLOCK_IDS;
		hc_parallel(size, scan_batch, &wave);
		for (waiting_list *list = wave.waiting; list < wave.waiting + size; list++) {
			HC_EACH(waiting, list)
				follow_waiting(flow, waiting);
			list->count = 0;
		}
		id = (wave.first_batch + size) * HC_BLOCK_IDS;
	}
	for (size_t i = 0; i < LARGEST_WAVE; i++)
		free(wave.waiting[i].items);
}
