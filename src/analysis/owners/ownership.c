// Gives each anchored allocation a row, going down the dominator tree: its dominator's, an
// ancestor's where the structure repeats itself, or a child of its dominator's.
#include <heapcore/analysis/ownership.h>

#include "analysis/owners/edge_labels.h"

#include <heapcore/analysis/reach.h>
#include <heapcore/util/work.h>

// Past either limit, all further memory is folded into the row above it.
enum {
	DEEPEST = 12,
	MOST_ROWS = 200000
};
// A variable is shown by its members where one of them has this share.
enum {
	DOMINANT_PERCENT = 95
};

struct shape {
	uint32_t member, type, depth;
	bool is_container, is_stale;
};

struct builder {
	struct hc_ownership *ownership;
	const struct hc_dominance *dominance;
	struct hc_edge_labels edge_labels;
	HC_VEC(struct shape) shapes; // one for each row
	struct hc_map children, decided;
	uint32_t shared;
};

static const char *string_at(const struct builder *builder, uint32_t index)
{
	return builder->ownership->strings.list.items[index];
}

static uint32_t add_row(struct builder *builder, struct hc_owner row, struct shape shape)
{
	row.example = HC_NO_ID;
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
		       (struct shape){.depth = 1});
}

// A list or a tree repeats a type; one without types repeats the member by which it goes on.
static uint32_t find_repetition(const struct builder *builder, uint32_t row,
				const struct hc_edge_label *edge)
{
	for (; row; row = builder->ownership->rows.items[row].parent) {
		const struct shape *shape = &builder->shapes.items[row];
		bool has_same_member = shape->member == edge->member && edge->member;
		if (shape->type == edge->type && shape->is_container == edge->is_container &&
		    (edge->type && !edge->is_container
			     ? true
			     : has_same_member && !hc_step_is_bracketed(edge->first_step)))
			return row;
		if (!edge->type || shape->is_stale)
			break;
	}
	return 0;
}

static uint32_t child_row(struct builder *builder, uint32_t parent,
			  const struct hc_edge_label *edge)
{
	uint64_t key = hc_hash_mix(hc_hash_mix(parent, (uint64_t)edge->member << 32 | edge->type),
				   edge->is_indirect);
	uint32_t depth = builder->shapes.items[parent].depth + 1;
	const uint64_t *known = hc_map_find(&builder->children, key);

	if (known)
		return *known;
	if (depth > DEEPEST || builder->shapes.count >= MOST_ROWS)
		return parent;
	struct hc_owner row = {.parent = parent,
			       .name = string_at(builder, edge->member),
			       .first_step = edge->first_step,
			       .is_stale = edge->is_stale,
			       .type = edge->type ? string_at(builder, edge->type) : NULL,
			       .is_container = edge->is_container,
			       .is_shared = edge->is_indirect && parent != builder->shared};
	return *hc_map_at(&builder->children, key) =
		       add_row(builder, row,
			       (struct shape){edge->member, edge->type, depth, edge->is_container,
					      edge->is_stale});
}

enum {
	FOLDED = 1U << 31
};

static uint32_t decide(struct builder *builder, uint32_t parent, const struct hc_edge_label *edge,
		       bool hangs_from_root)
{
	struct hc_owner *row = &builder->ownership->rows.items[parent];
	struct shape *shape = &builder->shapes.items[parent];

	// What a variable points at is the variable's own row.
	if (hangs_from_root && !edge->member && !edge->is_indirect &&
	    (row->where[0] || edge->is_container) && (!shape->type || shape->type == edge->type)) {
		*shape = (struct shape){0, edge->type, shape->depth, edge->is_container, false};
		row->type = edge->type ? string_at(builder, edge->type) : NULL;
		row->is_container = edge->is_container;
		return parent;
	}
	if (edge->follows_container || (edge->is_indirect && edge->is_container &&
					shape->is_container && shape->type == edge->type))
		return parent | FOLDED;
	uint32_t repeated =
		hangs_from_root || edge->is_stale ? 0 : find_repetition(builder, parent, edge);
	return repeated ? repeated | FOLDED : child_row(builder, parent, edge);
}

static uint32_t place_allocation(struct builder *builder, uint32_t parent, uint32_t kind,
				 uint32_t parent_kind)
{
	const struct hc_edge_label *labels = builder->edge_labels.list.items, *edge = &labels[kind];
	bool hangs_from_root = parent_kind == HC_NO_ID;
	uint32_t row = parent | FOLDED;

	if (hangs_from_root || !edge->size || edge->is_stale ||
	    edge->size != labels[parent_kind].size) {
		uint64_t *decided =
			hc_map_at(&builder->decided,
				  (uint64_t)parent << 33 | (uint64_t)hangs_from_root << 32 | kind);
		if (!*decided)
			*decided = decide(builder, parent, edge, hangs_from_root);
		row = *decided;
	}
	struct hc_owner *owner = &builder->ownership->rows.items[row & ~FOLDED];
	owner->has_sure_type |= edge->type && !edge->is_guess;
	owner->elements += edge->is_container ? edge->is_node : row >> 31;
	// A container's header points at several of its blocks; the rest hang from one of them.
	owner->instances += !(row & FOLDED) && !(edge->is_container && edge->is_secondary);
	return row & ~FOLDED;
}

static void place_all(struct builder *builder, size_t id_count)
{
	enum {
		AHEAD = 16
	};
	const struct hc_dominance *dominance = builder->dominance;
	const struct hc_dominators *tree = &dominance->tree;
	HC_FREE struct placed {
		uint32_t row, kind;
	} *placed = hc_alloc_table(tree->count, sizeof(*placed));
	uint32_t *by_id = builder->edge_labels.number_of;

	placed[0] = (struct placed){builder->shared, HC_NO_ID};
	for (size_t at = 1; at < tree->count && !hc_cancelled(); at++) {
		uint32_t node = tree->nodes[at];
		if (at + AHEAD < tree->count && tree->nodes[at + AHEAD] < id_count)
			__builtin_prefetch(&by_id[tree->nodes[at + AHEAD]]);
		if (node >= id_count) {
			const struct hc_holder *holder = &dominance->holders.items[node - id_count];
			placed[at] = (struct placed){
				add_root(builder, dominance->strings.list.items[holder->name],
					 dominance->strings.list.items[holder->where]),
				HC_NO_ID};
			continue;
		}
		struct placed above = placed[tree->dominators[at]];
		placed[at] = (struct placed){
			place_allocation(builder, above.row, by_id[node], above.kind), by_id[node]};
		by_id[node] = placed[at].row;
	}
	builder->ownership->row_of = HC_TAKE(builder->edge_labels.number_of);
}

// Containers without nodes say themselves how many elements they have.
static void count_elements(struct hc_ownership *ownership, const struct hc_naming *naming)
{
	struct hc_fill fill;

	HC_EACH(row, &ownership->rows) {
		if (!row->is_container || row->instances != 1 || row->elements || !row->own.count)
			continue;
		struct hc_allocation example = hc_heap_get(naming->heap, row->example);
		row->elements = hc_naming_fill(naming, &example, &fill) ? fill.elements : 0;
	}
}

static void add_up(struct hc_ownership *ownership, const struct hc_heap *heap,
		   const uint64_t *anchored)
{
	HC_EACH_ALLOCATION(allocation, heap, anchored, 0, heap->count) {
		struct hc_owner *row = &ownership->rows.items[ownership->row_of[allocation.id]];
		row->size = !row->own.count || row->size == allocation.size ? allocation.size : 0;
		row->example = HC_MIN(row->example, allocation.id);
		hc_total_add(&row->own, (struct hc_total){1, allocation.size});
	}
	for (size_t i = ownership->rows.count; i--;) {
		struct hc_owner *row = &ownership->rows.items[i];
		hc_total_add(&row->retained, row->own);
		if (i)
			hc_total_add(&ownership->rows.items[row->parent].retained, row->retained);
	}
}

// "proxy.in_flight" says more than "proxy", where the other members hardly count.
static void raise_dominant_members(struct hc_ownership *ownership)
{
	struct hc_owner *rows = ownership->rows.items;
	HC_FREE bool *is_split = hc_alloc(ownership->rows.count, sizeof(bool));

	HC_EACH(row, &ownership->rows)
		is_split[row->parent] |=
			row->parent && !rows[row->parent].parent && !rows[row->parent].own.count &&
			(row->first_step == HC_STEP_FIELD ||
			 row->first_step == HC_STEP_FRAME_OFFSET ||
			 (row->first_step == HC_STEP_OFFSET && row->is_container)) &&
			100 * row->retained.bytes >=
				DOMINANT_PERCENT * rows[row->parent].retained.bytes;
	HC_EACH(row, &ownership->rows) {
		struct hc_owner *root = &rows[row->parent];
		if (!is_split[row->parent] || !row->name[0])
			continue;
		HC_FREE char *name = hc_format("%s%s", root->name, row->name);
		row->name = hc_names_intern(&ownership->strings, name);
		row->where = root->where;
		row->parent = 0;
		root->retained.count -= row->retained.count;
		root->retained.bytes -= row->retained.bytes;
	}
}

static int larger_first(const void *left, const void *right, void *rows)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = HC_COMPARE(((struct hc_owner *)rows)[b].retained.bytes,
			       ((struct hc_owner *)rows)[a].retained.bytes);

	return order ? order : HC_COMPARE(a, b);
}

static void list_children(struct hc_ownership *ownership)
{
	for (size_t i = 1; i < ownership->rows.count; i++)
		if (ownership->rows.items[i].retained.count)
			HC_PUSH(&ownership->rows.items[ownership->rows.items[i].parent].children,
				i);
	HC_EACH(row, &ownership->rows)
		if (row->children.count)
			qsort_r(row->children.items, row->children.count, sizeof(uint32_t),
				larger_first, ownership->rows.items);
}

static void *build_ownership(struct hc_analysis *analysis)
{
	struct builder builder = {.dominance = hc_analysis_dominance(analysis)};

	if (!builder.dominance)
		return NULL;
	const uint64_t *anchored = hc_analysis_anchored(analysis);
	struct hc_ownership *ownership = builder.ownership = HC_NEW(struct hc_ownership);
	add_root(&builder, "", "");
	builder.shared = add_root(&builder, "(shared by several owners)", "");
	ownership->rows.items[builder.shared].is_shared = true;
	builder.edge_labels = hc_edge_labels_find(hc_analysis_types(analysis), builder.dominance,
						  anchored, &ownership->strings);
	place_all(&builder, analysis->heap->count);
	if (!hc_cancelled()) {
		add_up(ownership, analysis->heap, anchored);
		count_elements(ownership, hc_analysis_types(analysis));
		raise_dominant_members(ownership);
		list_children(ownership);
	}
	free(builder.edge_labels.list.items);
	free(builder.shapes.items);
	hc_map_deinit(&builder.children);
	hc_map_deinit(&builder.decided);
	return ownership;
}

static void destroy_ownership(void *result)
{
	struct hc_ownership *ownership = result;

	HC_EACH(row, &ownership->rows)
		free(row->children.items);
	free(ownership->rows.items);
	free(ownership->row_of);
	hc_names_deinit(&ownership->strings);
	free(ownership);
}

const struct hc_ownership *hc_analysis_ownership(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_ownership, destroy_ownership};

	return hc_analysis_stage(analysis, &stage);
}
