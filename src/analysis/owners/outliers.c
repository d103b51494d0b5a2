// A row of alike blocks hides the one among them that holds nearly everything. Such a block gets a
// copy of the row, and what hangs from it gets copies of the rows below.
#include "analysis/owners/placement.h"
#include "analysis/owners/size_classes.h"

#include <heapcore/util/work.h>

enum {
	UNIT = 16, // of weights, so that 32 bits hold them
	MOST_A_ROW = 4,
	LEAST_SHARE_OF_ROW = 6, // as a divisor, like the next
	LEAST_SHARE_OF_ALL = 100,
	TIMES_THE_OTHERS = 8
};

struct ranking {
	uint64_t members, total;
	uint32_t heaviest[MOST_A_ROW]; // positions, the heaviest first; 0 past the last
};

struct weighing {
	const struct hc_owner_tree *tree;
	uint32_t *weights; // by position
};

static void weigh_blocks(void *context, size_t from, size_t to)
{
	const struct weighing *weighing = context;
	const uint32_t *nodes = weighing->tree->tree.nodes;
	size_t id_count = weighing->tree->naming->heap->count;

	for (size_t at = from; at < to; at++)
		weighing->weights[at] =
			nodes[at] < id_count ? weighing->tree->size_classes[nodes[at]] : 0;
	for (size_t at = from; at < to; at++)
		weighing->weights[at] =
			HC_MIN(hc_class_size(weighing->weights[at]) / UNIT + 1, UINT32_MAX);
}

static void rank(struct ranking *ranking, uint32_t at, uint32_t weight, uint32_t *weights)
{
	size_t place = MOST_A_ROW;

	ranking->members++;
	ranking->total += weight;
	for (; place && (!ranking->heaviest[place - 1] || weights[place - 1] < weight); place--) {
		if (place == MOST_A_ROW)
			continue;
		ranking->heaviest[place] = ranking->heaviest[place - 1];
		weights[place] = weights[place - 1];
	}
	if (place < MOST_A_ROW) {
		ranking->heaviest[place] = at;
		weights[place] = weight;
	}
}

// The nodes of a container count as one, and the links of a list or a tree each for itself.
static bool is_ranked(const struct hc_owner *rows, uint32_t place)
{
	return place & HC_IS_INSTANCE ||
	       (place & HC_IS_ENTRY && rows[place & HC_ROW_MASK].structure != HC_CONTAINER);
}

// For each position, that of the block from which its whole list or tree hangs; for a block that
// is folded into no other's row, its parent. NULL where there is no list or tree.
static uint32_t *find_hooks(const struct hc_placement *placement)
{
	const struct hc_tree *tree = &placement->tree->tree;
	const uint32_t *places = placement->places;
	size_t link = 1;

	while (link < tree->count && !(places[link] & HC_IS_FOLDED &&
				       is_ranked(placement->ownership->rows.items, places[link])))
		link++;
	if (link >= tree->count)
		return NULL;
	uint32_t *hooks = hc_alloc_table(tree->count, sizeof(uint32_t));
	for (size_t at = 1; at < tree->count; at++) {
		uint32_t above = tree->parents[at];
		if (places[at] & HC_IS_FOLDED) {
			while (above && (places[above] ^ places[at]) & HC_ROW_MASK)
				above = hooks[above];
			above = hooks[above];
		}
		hooks[at] = above;
	}
	return hooks;
}

// Sets the positions of the outliers. A block's weight leaves out the further links of its own list
// or tree, and a container counts as one.
static size_t find_outliers(const struct hc_placement *placement, uint64_t *outliers)
{
	const struct hc_tree *tree = &placement->tree->tree;
	const struct hc_owner *rows = placement->ownership->rows.items;
	size_t row_count = placement->ownership->rows.count,
	       id_count = placement->tree->naming->heap->count;
	HC_FREE struct ranking *rankings = hc_alloc(row_count, sizeof(*rankings));
	HC_FREE uint32_t *heaviest = hc_alloc(row_count * MOST_A_ROW, sizeof(uint32_t));
	HC_FREE_TABLE uint32_t *weights = hc_alloc_table(tree->count, sizeof(uint32_t));
	HC_FREE_TABLE uint32_t *hooks = find_hooks(placement);
	uint64_t all = 0, found = 0;

	hc_parallel_parts(tree->count, weigh_blocks, &(struct weighing){placement->tree, weights});
	for (size_t at = tree->count; --at;) {
		uint32_t node = tree->nodes[at], place = placement->places[at],
			 row = place & HC_ROW_MASK;
		if (node >= id_count)
			continue;
		bool is_member = is_ranked(rows, place);
		if (is_member)
			rank(&rankings[row], at, weights[at], heaviest + row * MOST_A_ROW);
		uint32_t above = is_member && hooks ? hooks[at] : tree->parents[at];
		if (tree->nodes[above] >= id_count)
			all += weights[at];
		else
			weights[above] = HC_MIN((uint64_t)weights[above] + weights[at], UINT32_MAX);
	}
	for (size_t row = 0; row < row_count; row++) {
		const struct ranking *ranking = &rankings[row];
		const uint32_t *own = heaviest + row * MOST_A_ROW;
		uint64_t rest = ranking->total, count = 0;
		// The lightest of the outliers must stand out from all that are left.
		for (uint64_t i = 0; i < MOST_A_ROW && i + 1 < ranking->members; i++) {
			rest -= own[i];
			if (own[i] < ranking->total / LEAST_SHARE_OF_ROW ||
			    own[i] < all / LEAST_SHARE_OF_ALL)
				break;
			count = own[i] >= TIMES_THE_OTHERS * (rest / (ranking->members - i - 1))
					? i + 1
					: count;
		}
		for (uint64_t i = 0; i < count && rows[row].parent; i++, found++)
			hc_bit_set(outliers, ranking->heaviest[i]);
	}
	return found;
}

struct copying {
	struct hc_ownership *ownership;
	hc_u32s originals; // for each row, the one that it is a copy of, or itself
	struct hc_map copies;
};

static uint32_t copy_row(struct copying *copying, uint32_t original, uint32_t parent)
{
	struct hc_owner row = copying->ownership->rows.items[original];

	row.parent = parent;
	HC_PUSH(&copying->ownership->rows, row);
	HC_PUSH(&copying->originals, original);
	return copying->originals.count - 1;
}

// The row that stands for `original` under this parent.
static uint32_t row_under(struct copying *copying, uint32_t original, uint32_t parent)
{
	if (copying->ownership->rows.items[original].parent == parent)
		return original;
	uint64_t *copy = hc_map_at(&copying->copies, (uint64_t)parent << 32 | original);
	return *copy = *copy ?: copy_row(copying, original, parent);
}

static uint32_t new_row(struct copying *copying, uint32_t place, uint32_t row_above)
{
	const struct hc_owner *rows = copying->ownership->rows.items;
	uint32_t original = place & HC_ROW_MASK;

	if (rows[original].depth > rows[row_above].depth)
		return row_under(copying, original, row_above);
	while (rows[row_above].depth > rows[original].depth)
		row_above = rows[row_above].parent;
	// The next link of a list is no part of the outlier before it.
	bool leaves = rows[row_above].is_outlier && rows[row_above].structure != HC_CONTAINER &&
		      (!rows[row_above].is_script || place & HC_IS_INSTANCE);
	return leaves ? row_under(copying, original, rows[row_above].parent) : row_above;
}

void hc_separate_outliers(struct hc_placement *placement)
{
	const struct hc_tree *tree = &placement->tree->tree;
	struct copying copying = {.ownership = placement->ownership};
	HC_FREE uint64_t *outliers = hc_bitmap_create(tree->count);

	if (!find_outliers(placement, outliers))
		return;
	while (copying.originals.count < placement->ownership->rows.count)
		HC_PUSH(&copying.originals, copying.originals.count);
	for (size_t at = 1; at < tree->count; at++) {
		uint32_t *place = &placement->places[at];
		if (tree->nodes[at] >= placement->tree->naming->heap->count)
			continue;
		uint32_t row = new_row(&copying, *place,
				       placement->places[tree->parents[at]] & HC_ROW_MASK);
		if (hc_bit_test(outliers, at)) {
			row = copy_row(&copying, *place & HC_ROW_MASK,
				       placement->ownership->rows.items[row].parent);
			struct hc_owner *alone = &placement->ownership->rows.items[row];
			alone->is_outlier = true;
			*place = HC_IS_INSTANCE |
				 (alone->structure == HC_CONTAINER ? *place & HC_IS_ENTRY : 0);
		}
		*place = (*place & ~HC_ROW_MASK) | row;
	}
	free(copying.originals.items);
	hc_map_deinit(&copying.copies);
}
