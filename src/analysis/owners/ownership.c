// Adds up the rows, says what structures they are, and puts them in order.
#include "analysis/owners/placement.h"
#include "analysis/owners/remarks.h"
#include "analysis/owners/script_rows.h"

#include <heapcore/util/work.h>

// A variable is shown by its members where one of them has this share.
enum {
	DOMINANT_PERCENT = 95
};
enum {
	MANY = 16
};

// What a thread has counted for one row.
struct tally {
	struct hc_total own;
	uint64_t instances, entries, branches, size;
	hc_id first;
	uint64_t any; // the least of the ids, each below a hash of itself
};

struct adding {
	const struct hc_placement *placement;
	struct tally *tallies[HC_MAX_THREADS];
};

static void add_tally(struct tally *sum, const struct tally *more)
{
	sum->size = !sum->own.count || sum->size == more->size ? more->size : 0;
	sum->first = sum->own.count ? HC_MIN(sum->first, more->first) : more->first;
	sum->any = sum->own.count ? HC_MIN(sum->any, more->any) : more->any;
	hc_total_add(&sum->own, more->own);
	sum->instances += more->instances;
	sum->entries += more->entries;
	sum->branches += more->branches;
}

// Also takes the flags off the places.
static void add_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct adding *adding = context;
	const struct hc_owner_tree *tree = adding->placement->tree;
	struct hc_ownership *ownership = adding->placement->ownership;

	if (!adding->tallies[worker])
		adding->tallies[worker] = hc_alloc(ownership->rows.count, sizeof(struct tally));
	HC_EACH_ALLOCATION(block, tree->naming->heap, tree->members, from, to) {
		uint32_t place = ownership->row_of[block.id];
		ownership->row_of[block.id] = place & HC_ROW_MASK;
		add_tally(&adding->tallies[worker][place & HC_ROW_MASK],
			  &(struct tally){{1, block.size},
					  !!(place & HC_IS_INSTANCE),
					  !!(place & HC_IS_ENTRY),
					  !!(place & HC_IS_BRANCH),
					  block.size,
					  block.id,
					  hc_hash_mix(1, block.id) << 32 | block.id});
	}
}

static void scatter_places(void *context, size_t from, size_t to)
{
	const struct hc_placement *placement = context;
	const uint32_t *nodes = placement->tree->tree.nodes;
	uint32_t *row_of = placement->ownership->row_of;
	size_t id_count = placement->tree->naming->heap->count;

	for (size_t at = from; at < to; at++)
		if (nodes[at] < id_count)
			row_of[nodes[at]] = placement->places[at];
}

static void fill_row(struct hc_owner *row, const struct tally *tally)
{
	row->own = tally->own;
	row->instances = tally->instances;
	row->size = tally->size;
	// The first of many blocks is seldom a typical one.
	row->example = tally->own.count > MANY ? (hc_id)tally->any
		       : tally->own.count      ? tally->first
					       : HC_NO_ID;
	if (row->structure == HC_CONTAINER) {
		row->entries = tally->entries;
	} else if (tally->entries > 1 && tally->entries > tally->instances / 8) {
		row->entries = tally->own.count;
		row->structure = tally->branches > 1 + tally->entries / 8 ? HC_TREE : HC_LIST;
	}
}

static void count_blocks(struct hc_placement *placement)
{
	struct hc_ownership *ownership = placement->ownership;
	const struct hc_heap *heap = placement->tree->naming->heap;
	struct adding adding = {.placement = placement};

	ownership->row_of = hc_alloc_table(heap->count, sizeof(uint32_t));
	hc_parallel_parts(placement->tree->tree.count, scatter_places, placement);
	hc_heap_parallel(heap, "adding up", add_block, &adding);
	for (size_t row = 0; row < ownership->rows.count; row++) {
		struct tally sum = {0};
		for (unsigned worker = 0; worker < hc_threads(); worker++)
			if (adding.tallies[worker] && adding.tallies[worker][row].own.count)
				add_tally(&sum, &adding.tallies[worker][row]);
		fill_row(&ownership->rows.items[row], &sum);
	}
	for (unsigned worker = 0; worker < hc_threads(); worker++)
		free(adding.tallies[worker]);
}

static void add_up(struct hc_ownership *ownership)
{
	for (size_t i = ownership->rows.count; i--;) {
		struct hc_owner *row = &ownership->rows.items[i];
		hc_total_add(&row->held, row->own);
		row->retained = row->held.bytes;
		if (i)
			hc_total_add(&ownership->rows.items[row->parent].held, row->held);
	}
}

// Containers without nodes say themselves how many elements they have.
static void count_elements(struct hc_ownership *ownership, const struct hc_naming *naming)
{
	struct hc_fill fill;

	HC_EACH(row, &ownership->rows) {
		if (row->structure != HC_CONTAINER || row->instances != 1 || row->entries ||
		    !row->own.count)
			continue;
		struct hc_allocation example = hc_heap_get(naming->heap, row->example);
		row->entries = hc_naming_fill(naming, &example, &fill) ? fill.elements : 0;
	}
}

// Many chains that hang from one array are a hash table.
static void find_hash_tables(struct hc_ownership *ownership)
{
	enum {
		FEWEST_BUCKETS = 16,
		MOST_BYTES_A_CHAIN = 64
	};

	HC_EACH(row, &ownership->rows) {
		const struct hc_owner *array = &ownership->rows.items[row->parent];
		if (row->structure == HC_LIST && row->first_step == HC_STEP_ANY_INDEX &&
		    array->structure == HC_SEPARATE_BLOCKS &&
		    row->instances >= FEWEST_BUCKETS * HC_MAX(array->own.count, 1) &&
		    row->instances * MOST_BYTES_A_CHAIN >= array->own.bytes)
			row->structure = HC_HASH_TABLE;
	}
}

static bool is_dominant_member(const struct hc_owner *rows, const struct hc_owner *row)
{
	return row->parent && !rows[row->parent].parent && !rows[row->parent].own.count &&
	       (row->first_step == HC_STEP_FIELD || row->first_step == HC_STEP_FRAME_OFFSET ||
		(row->first_step == HC_STEP_OFFSET && row->structure == HC_CONTAINER)) &&
	       100 * row->held.bytes >= DOMINANT_PERCENT * rows[row->parent].held.bytes;
}

// A member that is shown as a root needs the same care as one, where it is large enough to be seen.
static bool has_large_dominant_member(const struct hc_ownership *ownership)
{
	const struct hc_owner *rows = ownership->rows.items;

	HC_EACH(row, &ownership->rows)
		if (is_dominant_member(rows, row) && row->held.bytes >= rows->held.bytes / 1000)
			return true;
	return false;
}

// "proxy.in_flight" says more than "proxy", where the other members hardly count.
static void raise_dominant_members(struct hc_ownership *ownership)
{
	struct hc_owner *rows = ownership->rows.items;
	HC_FREE bool *is_split = hc_alloc(ownership->rows.count, sizeof(bool));

	HC_EACH(row, &ownership->rows)
		is_split[row->parent] |= is_dominant_member(rows, row);
	HC_EACH(row, &ownership->rows) {
		struct hc_owner *root = &rows[row->parent];
		if (!is_split[row->parent] || !row->name[0])
			continue;
		HC_FREE char *name = hc_format("%s%s", root->name, row->name);
		row->name = hc_names_intern(&ownership->strings, name);
		row->where = root->where;
		row->parent = 0;
		root->held.count -= row->held.count;
		root->held.bytes -= row->held.bytes;
		root->retained -= HC_MIN(root->retained, row->retained);
		HC_EACH(rival, &root->rivals)
			HC_PUSH(&row->rivals, *rival);
	}
}

static int larger_first(const void *left, const void *right, void *rows)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	int order = HC_COMPARE(((struct hc_owner *)rows)[b].held.bytes,
			       ((struct hc_owner *)rows)[a].held.bytes);

	return order ? order : HC_COMPARE(a, b);
}

static void list_children(struct hc_ownership *ownership)
{
	for (size_t i = 1; i < ownership->rows.count; i++)
		if (ownership->rows.items[i].held.count)
			HC_PUSH(&ownership->rows.items[ownership->rows.items[i].parent].children,
				i);
	HC_EACH(row, &ownership->rows)
		if (row->children.count)
			qsort_r(row->children.items, row->children.count, sizeof(uint32_t),
				larger_first, ownership->rows.items);
}

// Consumes the tree.
static struct hc_ownership *create_ownership(struct hc_owner_tree *owner_tree,
					     enum hc_sharing_scope scope)
{
	HC_AUTO(hc_owner_tree) *tree = owner_tree;

	if (!tree)
		return NULL;
	struct hc_ownership *ownership = HC_NEW(struct hc_ownership);
	struct hc_placement placement = {ownership, .tree = tree};
	hc_place_blocks(&placement);
	if (!hc_cancelled())
		hc_separate_outliers(&placement);
	if (!hc_cancelled())
		count_blocks(&placement);
	hc_tree_deinit(&tree->tree);
	hc_free_table(placement.places);
	if (!hc_cancelled()) {
		add_up(ownership);
		if (tree->has_other_edges)
			hc_find_sharing(&placement, has_large_dominant_member(ownership)
							    ? HC_OF_ALL_ROWS
							    : scope);
		count_elements(ownership, tree->naming);
		hc_describe_script_rows(ownership, tree->naming);
		find_hash_tables(ownership);
		hc_add_remarks(ownership, tree->naming);
		raise_dominant_members(ownership);
		list_children(ownership);
	}
	free(placement.root_rows);
	return ownership;
}

static void destroy_ownership(void *result)
{
	struct hc_ownership *ownership = result;

	HC_EACH(row, &ownership->rows) {
		free(row->children.items);
		free(row->rivals.items);
	}
	free(ownership->rows.items);
	hc_free_table(ownership->row_of);
	hc_names_deinit(&ownership->strings);
	free(ownership);
}

static void *build_probable(struct hc_analysis *analysis)
{
	return create_ownership(hc_owner_tree_probable(analysis), HC_OF_ROOTS);
}

const struct hc_ownership *hc_analysis_ownership(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_probable, destroy_ownership};

	return hc_analysis_stage(analysis, &stage);
}

static void *build_detailed(struct hc_analysis *analysis)
{
	return create_ownership(hc_owner_tree_probable(analysis), HC_OF_ALL_ROWS);
}

const struct hc_ownership *hc_analysis_detailed_ownership(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_detailed, destroy_ownership};

	return hc_analysis_stage(analysis, &stage);
}

static void *build_strict(struct hc_analysis *analysis)
{
	return create_ownership(hc_owner_tree_strict(analysis), HC_OF_ALL_ROWS);
}

const struct hc_ownership *hc_analysis_strict_ownership(struct hc_analysis *analysis)
{
	static const struct hc_stage stage = {build_strict, destroy_ownership};

	return hc_analysis_stage(analysis, &stage);
}
