// Claims a container's blocks, and scans the elements that are in use.
#include "naming/spread.h"

#include <heapcore/util/work.h>

enum {
	MOST_RIVALS = 4,
	CONTROL_VACANT = 0x80
};

struct visit {
	struct hc_dwarf *dwarf;
	const struct hc_object *object;
	struct hc_layout *type;
	const struct hc_container *container;
	enum hc_tier tier;
	struct hc_extent extent;
};

// The patterns have their own idea of where a node container lies, and that stays.
static void set_holder(const struct visit *visit, hc_id id)
{
	uint64_t *holder = &visit->dwarf->types->holders[id];
	enum hc_container_kind kind = visit->container->kind;

	if (visit->container->header && visit->type->language == HC_LANGUAGE_RUST)
		return; // shared, by Rc or Arc
	if (!(*holder >> HC_HOLDER_BITS) || kind == HC_STD_STRING || kind == HC_STD_VECTOR)
		*holder = *holder >> HC_HOLDER_BITS << HC_HOLDER_BITS | visit->object->address;
}

static bool take(const struct visit *visit, hc_id id, enum hc_shape shape)
{
	if (hc_claim(visit->dwarf, id,
		     hc_role_for(visit->dwarf, shape, visit->tier, visit->type)) != HC_TAKEN)
		return false;
	set_holder(visit, id);
	return true;
}

static void keep_fill(const struct visit *visit)
{
	struct hc_dwarf *dwarf = visit->dwarf;

	*hc_map_at(&dwarf->fills_by_id, visit->extent.block.id) = dwarf->fills.count;
	HC_PUSH(&dwarf->fills, hc_extent_fill(visit->container, &visit->extent));
}

// A value that Rust has moved leaves a copy behind, whose length may be out of date. The longest
// of the rivals counts, and none is trusted to say which words are idle.
static bool outdoes_rival(const struct visit *visit)
{
	struct hc_dwarf *dwarf = visit->dwarf;
	const struct hc_extent *extent = &visit->extent;
	uint64_t holder = hc_naming_header(dwarf->types, extent->block.id);
	struct hc_fill fill = {0};

	if (visit->container->header || !extent->knows_length ||
	    (holder && holder == visit->object->address))
		return false;
	bool is_known = hc_dwarf_fill(dwarf, &extent->block, &fill);
	if (is_known && fill.elements == extent->length)
		return false;
	uint64_t *rivals = hc_map_at(&dwarf->rivals, extent->block.id);
	if (++*rivals > MOST_RIVALS || (is_known && fill.elements > extent->length))
		return false;
	set_holder(visit, extent->block.id);
	return true;
}

static bool take_elements(const struct visit *visit)
{
	struct hc_dwarf *dwarf = visit->dwarf;
	hc_id id = visit->extent.block.id;
	enum hc_outcome outcome = hc_claim(
		dwarf, id, hc_role_for(dwarf, HC_SHAPE_ELEMENTS, visit->tier, visit->type));

	if (outcome == HC_TAKEN)
		set_holder(visit, id);
	else if (outcome == HC_REFUSED || !outdoes_rival(visit))
		return false;
	if (visit->extent.knows_length && (!visit->object->address || visit->object->known))
		keep_fill(visit);
	return true;
}

static void mark_idle(const struct visit *visit, uint64_t start, uint64_t end)
{
	struct hc_dwarf *dwarf = visit->dwarf;
	struct hc_words words = {.mem = dwarf->mem, .rest = {start, end}};
	const struct hc_allocation *block = &visit->extent.block;

	if (start >= end || visit->tier == HC_TIER_GUESS || !visit->extent.knows_length ||
	    dwarf->types->holders[block->id] >> HC_HOLDER_BITS) // the pattern has seen to it
		return;
	if (block->bytes && end - start < HC_PAGE) {
		start = HC_MIN(hc_align_up(start, dwarf->mem->word), end);
		words = (struct hc_words){
			.mem = dwarf->mem,
			.span = {{start, end}, block->bytes + (start - block->address)}};
	}
	while (hc_words_next(&words))
		if (hc_heap_is_used(dwarf->heap, hc_heap_find(dwarf->heap, words.value)))
			HC_PUSH(&dwarf->idle_words, words.address);
}

static void scan_run(const struct visit *visit, uint64_t first, uint64_t count)
{
	const struct hc_extent *extent = &visit->extent;
	struct hc_object run = hc_object_of(&extent->block, extent->data - extent->block.address +
								    first * extent->element->size);

	if (extent->knows_length)
		hc_scan(visit->dwarf, &run, extent->element, count, visit->tier);
	else
		hc_scan_doubtful(visit->dwarf, &run, extent->element, extent->capacity,
				 visit->tier);
}

// A variable that was dropped may point to a block that now holds something else.
static bool starts_plausibly(const struct visit *visit)
{
	const struct hc_extent *extent = &visit->extent;
	struct hc_object first =
		hc_object_of(&extent->block, extent->data - extent->block.address +
						     extent->first * extent->element->size);

	return visit->type->language != HC_LANGUAGE_RUST || !extent->length ||
	       hc_is_plausible(visit->dwarf, &first, extent->element);
}

// Rc and Arc start with the strong count.
static bool is_dropped(const struct visit *visit)
{
	return visit->container->header &&
	       !hc_allocation_word(visit->dwarf->heap, &visit->extent.block, 0);
}

static void follow_array(const struct visit *visit)
{
	const struct hc_extent *extent = &visit->extent;
	uint64_t size = extent->element->size, end = extent->block.address + extent->block.size;
	uint64_t straight = HC_MIN(extent->length, extent->capacity - extent->first);
	uint64_t wrapped = extent->length - straight;

	if ((!is_dropped(visit) && !starts_plausibly(visit)) || !take_elements(visit))
		return;
	if (hc_plan(visit->dwarf, extent->element)->has_pointers && !is_dropped(visit)) {
		scan_run(visit, extent->first, straight);
		if (wrapped)
			scan_run(visit, 0, wrapped);
	}
	mark_idle(visit, extent->data + wrapped * size, extent->data + extent->first * size);
	mark_idle(visit, extent->data + (extent->first + straight) * size, end);
}

static void follow_trait_object(const struct visit *visit)
{
	struct hc_dwarf *dwarf = visit->dwarf;
	const struct hc_extent *extent = &visit->extent;
	const char *name = visit->container->name;
	struct hc_role role = {HC_SHAPE_OBJECT, visit->tier, extent->element,
			       .offset = extent->data - extent->block.address};

	if (dwarf->role_of[extent->block.id] >= HC_FIRST_ROLE &&
	    hc_role_of(dwarf, extent->block.id).shape >= HC_SHAPE_OBJECT && role.offset)
		return; // by a handle of the concrete type, or by another like this one
	if (role.offset)
		role.name = hc_catalog_text(&dwarf->catalog, "%.*s<%s>", (int)strcspn(name, "<"),
					    name, extent->element->name);
	if (is_dropped(visit))
		hc_claim(dwarf, extent->block.id, hc_role_add(dwarf, role));
	else
		hc_take_object(dwarf, &extent->block, hc_role_add(dwarf, role));
}

static void follow_swiss_table(const struct visit *visit)
{
	const struct hc_extent *extent = &visit->extent;
	uint64_t size = extent->element->size, buckets = extent->capacity, control;
	uint64_t first = extent->data - extent->block.address;
	struct hc_object controls = hc_object_of(&extent->block, first + buckets * size);

	if (!take_elements(visit))
		return;
	for (uint64_t i = 0; i < buckets && !hc_cancelled(); i++) {
		struct hc_object bucket = hc_object_of(&extent->block, first + i * size);
		if (!hc_object_read(visit->dwarf, &controls, buckets - 1 - i, 1, &control))
			return;
		if (control & CONTROL_VACANT)
			mark_idle(visit, bucket.address, bucket.address + size);
		else
			hc_scan(visit->dwarf, &bucket, extent->element, 1, visit->tier);
	}
}

// False for a node seen before, so no walk can go round in a circle.
static bool take_node(const struct visit *visit, uint64_t address, uint64_t header,
		      struct hc_allocation *node)
{
	struct hc_layout *element = visit->extent.element;

	if (hc_cancelled() || !hc_heap_used_at(visit->dwarf->heap, address, node) ||
	    node->size < header + element->size || !take(visit, node->id, HC_SHAPE_NODE))
		return false;
	struct hc_object value = hc_object_of(node, header);
	hc_scan(visit->dwarf, &value, element, 1, visit->tier);
	return true;
}

static void follow_chain(const struct visit *visit)
{
	uint64_t header = hc_container_header(visit->dwarf, visit->container);
	struct hc_allocation node;

	for (uint64_t next = visit->extent.data; take_node(visit, next, header, &node);)
		next = hc_allocation_word(visit->dwarf->heap, &node, 0);
}

static void follow_rust_list(const struct visit *visit)
{
	const struct hc_container *list = visit->container;
	struct hc_allocation node;

	for (uint64_t next = visit->extent.data;
	     !hc_cancelled() && hc_heap_used_at(visit->dwarf->heap, next, &node) &&
	     node.size >= list->element->size && take(visit, node.id, HC_SHAPE_NODE);) {
		struct hc_object value = hc_object_of(&node, list->values_at);
		hc_scan(visit->dwarf, &value, list->value, 1, visit->tier);
		next = hc_allocation_word(visit->dwarf->heap, &node, list->edges_at);
	}
}

// A node is: colour, parent, left, right. No sound tree is deeper than twice the bits of a size.
static void follow_tree(const struct visit *visit)
{
	uint64_t header = hc_container_header(visit->dwarf, visit->container);
	uint64_t waiting[128] = {visit->extent.data}, word = visit->dwarf->mem->word;
	struct hc_allocation node;

	for (size_t count = 1; count && count < HC_LENGTH(waiting);) {
		if (!take_node(visit, waiting[--count], header, &node))
			continue;
		for (uint64_t link = 3; link >= 2; link--) {
			waiting[count] = hc_allocation_word(visit->dwarf->heap, &node, link * word);
			count += waiting[count] != 0;
		}
	}
}

static void take_buckets(const struct visit *visit)
{
	const uint64_t *fields = visit->extent.fields;
	struct hc_allocation table;

	if (hc_heap_used_at(visit->dwarf->heap, fields[2], &table) && fields[3] <= table.size &&
	    hc_fit(&table, fields[3] * visit->dwarf->mem->word) >= HC_FIT_LOOSE)
		take(visit, table.id, HC_SHAPE_TABLE);
}

static void follow_deque(const struct visit *visit)
{
	const struct hc_extent *extent = &visit->extent;
	uint64_t per_block = hc_deque_block_elements(visit->container),
		 size = extent->element->size;
	uint64_t end = extent->first + extent->length;
	struct hc_allocation block;

	if (!take(visit, extent->block.id, HC_SHAPE_TABLE))
		return;
	for (uint64_t slot = extent->first / per_block; slot <= end / per_block; slot++) {
		uint64_t address = hc_allocation_word(visit->dwarf->heap, &extent->block,
						      slot * visit->dwarf->mem->word);
		if (!hc_heap_used_at(visit->dwarf->heap, address, &block) ||
		    block.size < per_block * size || !take(visit, block.id, HC_SHAPE_NODE))
			return;
		uint64_t from = HC_MAX(extent->first, slot * per_block),
			 to = HC_MIN(end, (slot + 1) * per_block);
		struct hc_object run = hc_object_of(&block, from % per_block * size);
		hc_scan(visit->dwarf, &run, extent->element, to - from, visit->tier);
	}
}

// The height was checked, which bounds the recursion.
static void follow_btree(struct visit visit, uint64_t address, uint64_t height)
{
	const struct hc_container *tree = visit.container;
	struct hc_allocation *node = &visit.extent.block;
	uint64_t word = visit.dwarf->mem->word, count;

	if (hc_cancelled() || !hc_heap_used_at(visit.dwarf->heap, address, node) ||
	    hc_fit(node, (height ? tree->branch : tree->element)->size) < HC_FIT_LOOSE)
		return;
	struct hc_object whole = hc_object_of(node, 0);
	if (!hc_object_read(visit.dwarf, &whole, tree->count_at, sizeof(uint16_t), &count) ||
	    count > tree->most_keys || !take(&visit, node->id, HC_SHAPE_NODE))
		return;
	const struct {
		uint64_t at;
		struct hc_layout *type;
	} arrays[] = {{tree->keys_at, tree->key}, {tree->values_at, tree->value}};
	for (size_t i = 0; i < HC_LENGTH(arrays); i++) {
		struct hc_object run = hc_object_of(node, arrays[i].at);
		hc_scan(visit.dwarf, &run, arrays[i].type, count, visit.tier);
		mark_idle(&visit, run.address + count * arrays[i].type->size,
			  run.address + HC_MIN(tree->most_keys * arrays[i].type->size, run.size));
	}
	if (!height)
		return;
	mark_idle(&visit, node->address + tree->edges_at + (count + 1) * word,
		  node->address + node->size);
	for (uint64_t i = 0; i <= count; i++)
		follow_btree(visit,
			     hc_allocation_word(visit.dwarf->heap, node, tree->edges_at + i * word),
			     height - 1);
}

void hc_follow_container(struct hc_dwarf *dwarf, const struct hc_object *object,
			 struct hc_layout *type, enum hc_tier tier)
{
	struct visit visit;

	visit.dwarf = dwarf, visit.object = object, visit.type = type, visit.tier = tier;
	visit.container = type->container;
	enum hc_state state = hc_extent_read(dwarf, object, type->container, &visit.extent);
	if (type->container->kind == HC_STD_HASH && state >= HC_STATE_EMPTY)
		take_buckets(&visit);
	if (state == HC_STATE_ELSEWHERE && !visit.extent.first)
		hc_scan_later(dwarf, visit.extent.data, visit.extent.element, visit.extent.length,
			      tier);
	if (state != HC_STATE_HOLDS)
		return;

	switch (type->container->kind) {
	case HC_STD_DEQUE:
		return follow_deque(&visit);
	case HC_STD_LIST:
	case HC_STD_FORWARD_LIST:
	case HC_STD_HASH:
		return follow_chain(&visit);
	case HC_STD_TREE:
		return follow_tree(&visit);
	case HC_RUST_DYN:
		return follow_trait_object(&visit);
	case HC_RUST_HASH:
		return follow_swiss_table(&visit);
	case HC_RUST_LIST:
		return follow_rust_list(&visit);
	case HC_RUST_BTREE:
		return follow_btree(visit, visit.extent.data, visit.extent.fields[2]);
	default:
		return follow_array(&visit);
	}
}
