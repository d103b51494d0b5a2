// Gives each block a row, going down the tree: its parent's, an ancestor's where the structure
// repeats itself, or a child of its parent's.
//
// Without types, a structure is told by its shape: a block has the size of an ancestor and pointers
// in the same places, or it is the start of a chain that goes on at one offset.
#include "analysis/owners/placement.h"

#include "analysis/owners/edge_labels.h"

#include <heapcore/naming/tasks.h>
#include <heapcore/util/work.h>

// Past either limit, all further memory is folded into the row above it.
enum {
	DEEPEST = 24,
	MOST_ROWS = 200000
};
enum {
	WORDS_COMPARED = 64,
	SHORTEST_CHAIN = 5
};

// What the first block of a row was like.
struct shape {
	uint32_t member, type;
	uint64_t size, pointers; // without a type; a bit for each word that points into the heap
	bool is_container, is_stale;
};

struct builder {
	struct hc_ownership *ownership;
	const struct hc_heap *heap;
	const struct hc_tree *tree;
	struct hc_edge_labels labels;
	HC_VEC(struct shape) shapes; // one for each row
	struct hc_map children, decided, chained;
	uint32_t shared;
};

static const char *string_at(const struct builder *builder, uint32_t index)
{
	return builder->ownership->strings.list.items[index];
}

static uint32_t add_row(struct builder *builder, struct hc_owner row, struct shape shape)
{
	row.example = HC_NO_ID;
	row.depth =
		builder->shapes.count ? builder->ownership->rows.items[row.parent].depth + 1 : 0;
	HC_PUSH(&builder->ownership->rows, row);
	HC_PUSH(&builder->shapes, shape);
	return builder->shapes.count - 1;
}

static uint32_t add_root(struct builder *builder, const char *name, const char *where)
{
	struct hc_names *strings = &builder->ownership->strings;

	return add_row(builder,
		       (struct hc_owner){.name = hc_names_intern(strings, name),
					 .where = hc_names_intern(strings, where)},
		       (struct shape){0});
}

static struct shape untyped_shape(const struct hc_heap *heap, hc_id id)
{
	struct hc_allocation block = hc_heap_get(heap, id);
	struct shape shape = {.size = block.size};

	for (uint64_t i = 0; i < WORDS_COMPARED; i++) {
		hc_id target =
			hc_heap_find(heap, hc_allocation_word(heap, &block, i * heap->mem->word));
		shape.pointers |= (uint64_t)(target != id && hc_heap_is_used(heap, target)) << i;
	}
	return shape;
}

static struct shape shape_of(const struct builder *builder, const struct hc_edge_label *edge,
			     hc_id id)
{
	return (struct shape){
		edge->member,	    edge->type,
		edge->size,	    edge->type ? 0 : untyped_shape(builder->heap, id).pointers,
		edge->is_container, edge->is_stale};
}

static bool starts_chain(const struct hc_heap *heap, hc_id id, uint64_t offset)
{
	hc_id seen[SHORTEST_CHAIN] = {id};

	for (size_t length = 1; length < SHORTEST_CHAIN; length++) {
		struct hc_allocation block = hc_heap_get(heap, seen[length - 1]);
		seen[length] = hc_heap_find(heap, hc_allocation_word(heap, &block, offset));
		for (size_t i = 0; i < length; i++)
			if (seen[i] == seen[length] || !hc_heap_is_used(heap, seen[length]))
				return false;
	}
	return true;
}

// A node's pointers may be null, so only most of the fewer need be in the same places.
static bool have_one_shape(const struct shape *a, const struct shape *b, bool are_neighbours)
{
	int common = __builtin_popcountll(a->pointers & b->pointers);
	int fewer = HC_MIN(__builtin_popcountll(a->pointers), __builtin_popcountll(b->pointers));

	if (a->type || b->type || a->size != b->size)
		return false;
	return are_neighbours ? b->pointers || a->member == b->member || a->pointers == 1
			      : common >= 2 && 4 * common >= 3 * fewer;
}

// A list or a tree repeats a type, a shape, or the member by which it goes on.
static uint32_t find_repetition(const struct builder *builder, uint32_t parent,
				const struct hc_edge_label *edge, const struct shape *own)
{
	bool has_step = edge->member && !hc_step_is_bracketed(edge->first_step);

	for (uint32_t row = parent; row; row = builder->ownership->rows.items[row].parent) {
		const struct shape *shape = &builder->shapes.items[row];
		if (have_one_shape(shape, own, row == parent))
			return row;
		if (shape->type == edge->type && shape->is_container == edge->is_container &&
		    (edge->type ? !(edge->is_container || edge->is_collection) ||
					  (has_step && shape->member == edge->member)
				: row == parent && has_step && shape->member == edge->member &&
					  own->pointers))
			return row;
		if (shape->is_stale)
			break;
	}
	return 0;
}

static uint32_t child_row(struct builder *builder, uint32_t parent,
			  const struct hc_edge_label *edge, struct shape shape)
{
	// What an array or a pool points at may be of many kinds; a field has one.
	bool goes_by_size = edge->first_step == HC_STEP_ANY_INDEX && shape.pointers;
	uint64_t key = hc_hash_mix(
		hc_hash_mix(parent, (uint64_t)edge->member << 32 | edge->type),
		(goes_by_size ? 64 - __builtin_clzll(HC_MIN(edge->size, 16 << 10) | 127) : 0) << 1 |
			edge->is_indirect);
	const uint64_t *known = hc_map_find(&builder->children, key);

	if (known)
		return *known;
	if (builder->ownership->rows.items[parent].depth >= DEEPEST ||
	    builder->shapes.count >= MOST_ROWS)
		return parent | HC_IS_FOLDED;
	struct hc_owner row = {.parent = parent,
			       .name = string_at(builder, edge->member),
			       .first_step = edge->first_step,
			       .is_stale = edge->is_stale,
			       .is_script = edge->is_script,
			       .type = edge->type ? string_at(builder, edge->type) : NULL,
			       .structure = edge->is_container ? HC_CONTAINER : HC_SEPARATE_BLOCKS,
			       .is_shared = edge->is_indirect && parent != builder->shared};
	return *hc_map_at(&builder->children, key) = add_row(builder, row, shape);
}

// The member is one by which the row's blocks link to each other, whatever their sizes.
static bool is_chained(struct builder *builder, uint32_t parent, const struct hc_edge_label *edge,
		       hc_id id)
{
	if (edge->type || builder->shapes.items[parent].type || edge->first_step != HC_STEP_OFFSET)
		return false;
	uint64_t *is_known = hc_map_at(&builder->chained, (uint64_t)parent << 32 | edge->member);
	uint64_t size = builder->shapes.items[parent].size;
	if (!*is_known && size < 8 * edge->size && edge->size < 8 * size)
		*is_known = starts_chain(builder->heap, id, edge->offset);
	return *is_known;
}

static uint32_t choose_row(struct builder *builder, uint32_t parent,
			   const struct hc_edge_label *edge, hc_id id, uint32_t above)
{
	bool hangs_from_root = above >= builder->heap->count;
	struct hc_owner *row = &builder->ownership->rows.items[parent];
	struct shape *shape = &builder->shapes.items[parent], own = shape_of(builder, edge, id);

	// What a variable points at is the variable's own row.
	if (hangs_from_root && !edge->member && !edge->is_indirect &&
	    (row->where[0] || edge->is_container) && (!shape->type || shape->type == edge->type)) {
		*shape = own;
		row->is_script = edge->is_script;
		row->type = edge->type ? string_at(builder, edge->type) : NULL;
		row->structure = edge->is_container ? HC_CONTAINER : HC_SEPARATE_BLOCKS;
		return parent;
	}
	if (edge->follows_container || (edge->is_indirect && edge->is_container &&
					shape->is_container && shape->type == edge->type))
		return parent | HC_IS_FOLDED;
	if (hangs_from_root || edge->is_stale)
		return child_row(builder, parent, edge, own);
	// An executor links its tasks to each other, but none of them holds the next.
	if (row->parent && hc_is_task_name(row->type) &&
	    hc_is_task_name(string_at(builder, edge->type))) {
		struct hc_edge_label sibling = {shape->member, row->first_step, .type = edge->type};
		own.member = shape->member;
		return child_row(builder, row->parent, &sibling, own);
	}
	uint32_t repeated = find_repetition(builder, parent, edge, &own);
	struct shape holder = untyped_shape(builder->heap, above);
	if (!repeated && !shape->type &&
	    (have_one_shape(&holder, &own, true) || is_chained(builder, parent, edge, id)))
		repeated = parent;
	return repeated ? repeated | HC_IS_FOLDED | HC_IS_ENTRY
			: child_row(builder, parent, edge, own);
}

// The first block of its kind under a row decides for all.
static uint32_t decide(struct builder *builder, uint32_t parent, uint32_t label, hc_id id,
		       uint32_t above)
{
	const struct hc_edge_label *edge = &builder->labels.list.items[label];
	uint32_t place = choose_row(builder, parent, edge, id, above);

	builder->ownership->rows.items[place & HC_ROW_MASK].has_sure_type |=
		edge->type && !edge->is_guess;
	if (edge->is_container)
		place = (place & ~HC_IS_ENTRY) | (edge->is_node ? HC_IS_ENTRY : 0);
	// Objects that repeat their row's type count as its instances. A buffer never does.
	if (edge->is_script && builder->ownership->rows.items[place & HC_ROW_MASK].is_script &&
	    place & HC_IS_ENTRY)
		place = (place & ~HC_IS_ENTRY) | HC_IS_INSTANCE;
	// A container's header points at several of its blocks; the rest hang from one of them.
	if (!(place & HC_IS_FOLDED) && !(edge->is_container && edge->is_secondary))
		place |= HC_IS_INSTANCE;
	return place;
}

struct gathering {
	const struct hc_placement *placement;
	const uint32_t *label_of;
};

static void gather_labels(void *context, size_t from, size_t to)
{
	const struct gathering *gathering = context;
	const struct hc_owner_tree *tree = gathering->placement->tree;
	const uint32_t *nodes = tree->tree.nodes;
	size_t id_count = tree->naming->heap->count;

	for (size_t at = from; at < to; at++)
		if (nodes[at] < id_count)
			gathering->placement->places[at] = gathering->label_of[nodes[at]];
}

// Each place holds its block's label until it is decided.
static void place_all(struct builder *builder, struct hc_placement *placement)
{
	enum {
		RECENT = 256
	};
	const struct hc_root_owners *roots = &placement->tree->roots;
	const struct hc_tree *tree = builder->tree;
	size_t id_count = builder->heap->count;
	uint32_t *places = placement->places, last_folded_under = 0;
	struct {
		uint64_t key;
		uint32_t place;
	} recent[RECENT] = {0};

	places[0] = builder->shared;
	for (size_t at = 1; at < tree->count && (at % HC_BLOCK_IDS || !hc_cancelled()); at++) {
		uint32_t node = tree->nodes[at], above = tree->parents[at], label = places[at];
		if (node >= id_count) {
			const struct hc_root_owner *owner = &roots->list.items[node - id_count];
			places[at] = placement->root_rows[node - id_count] =
				add_root(builder, roots->strings.list.items[owner->name],
					 roots->strings.list.items[owner->where]);
			continue;
		}
		uint32_t parent = places[above] & HC_ROW_MASK;
		bool hangs_from_root = tree->nodes[above] >= id_count;
		uint64_t key = (uint64_t)parent << 33 | (uint64_t)hangs_from_root << 32 | label;
		__typeof__(*recent) *known = &recent[(parent * 31 + label) % RECENT];
		if (known->key != key) {
			uint64_t *decided = hc_map_at(&builder->decided, key);
			if (!*decided)
				*decided = decide(builder, parent, label, node, tree->nodes[above]);
			*known = (__typeof__(*recent)){key, *decided};
		}
		places[at] = known->place;
		if (places[at] & HC_IS_FOLDED) {
			places[at] |= above == last_folded_under ? HC_IS_BRANCH : 0;
			last_folded_under = above;
		}
	}
}

void hc_place_blocks(struct hc_placement *placement)
{
	const struct hc_owner_tree *tree = placement->tree;
	struct builder builder = {placement->ownership, tree->naming->heap, .tree = &tree->tree};

	add_root(&builder, "", "");
	builder.shared = add_root(&builder, "(shared by several owners)", "");
	placement->ownership->rows.items[builder.shared].is_shared = true;
	builder.labels = hc_edge_labels_find(tree, &placement->ownership->strings);
	placement->places = hc_alloc_table(tree->tree.count, sizeof(uint32_t));
	placement->root_rows = hc_alloc(tree->roots.list.count, sizeof(uint32_t));
	hc_parallel_parts(tree->tree.count, gather_labels,
			  &(struct gathering){placement, builder.labels.number_of});
	if (!hc_cancelled())
		place_all(&builder, placement);
	hc_free_table(builder.labels.number_of);
	free(builder.labels.list.items);
	free(builder.shapes.items);
	hc_map_deinit(&builder.children);
	hc_map_deinit(&builder.decided);
	hc_map_deinit(&builder.chained);
}
