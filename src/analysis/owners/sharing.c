// What each row retains: the blocks below it that no path reaches but through that row.
//
// A link from one row into another means that only their common ancestors retain its target, and
// all that the target leads to. So each block gets the depth of the deepest row that retains it,
// by spreading from such links, the shallowest first. As in the dominator tree, stale words and
// owners of a lower rank take no share.
#include "analysis/owners/placement.h"

#include <heapcore/analysis/owning.h>
#include <heapcore/graph/dominators.h>
#include <heapcore/util/work.h>

struct crossing {
	uint8_t depth;	// of the deepest row that both ends lie under
	uint32_t rival; // the root that it comes from
	hc_id target;
};
typedef HC_VEC(struct crossing) crossings;

struct sharing {
	struct hc_owner *rows;
	const uint32_t *row_of;
	const struct hc_naming *naming;
	const uint64_t *sources;
	uint32_t deepest;  // of the crossings that count
	uint32_t *root_of; // by row
	uint8_t *ranks;	   // by row, for roots
	crossings found[HC_MAX_THREADS];

	uint64_t *is_shared;
	struct crossing current;
	hc_u32s next;
};

struct scan {
	struct sharing *sharing;
	crossings *found;
};

static uint32_t common_depth(const struct hc_owner *rows, uint32_t a, uint32_t b)
{
	while (a != b) {
		if (rows[a].depth >= rows[b].depth)
			a = rows[a].parent;
		else
			b = rows[b].parent;
	}
	return rows[a].depth;
}

static void note_crossing(const struct sharing *sharing, uint32_t from, hc_id target,
			  crossings *found)
{
	uint32_t to = sharing->row_of[target], rival = sharing->root_of[from];
	struct crossing crossing = {common_depth(sharing->rows, from, to), rival, target};

	if (crossing.depth == sharing->rows[to].depth || crossing.depth > sharing->deepest ||
	    (!crossing.depth && sharing->ranks[rival] > sharing->ranks[sharing->root_of[to]]))
		return;
	if (!found->count || HC_LAST(found).target != target || HC_LAST(found).rival != rival ||
	    HC_LAST(found).depth != crossing.depth)
		HC_PUSH(found, crossing);
}

static void note_crossings(void *context, const struct hc_link *links, size_t count)
{
	const struct scan *scan = context;
	const struct sharing *sharing = scan->sharing;
	struct hc_link between_rows[HC_LINK_BATCH];
	bool is_stale[HC_LINK_BATCH];
	size_t kept = 0;

	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(&sharing->row_of[links[i].target]);
	for (const struct hc_link *link = links; link < links + count; link++) {
		uint32_t from = sharing->row_of[link->source], to = sharing->row_of[link->target];
		if (to && to != from && sharing->rows[to].parent != from)
			between_rows[kept++] = *link;
	}
	if (kept)
		hc_find_unowning(sharing->naming, between_rows, kept, is_stale);
	for (size_t i = 0; i < kept; i++)
		if (!is_stale[i])
			note_crossing(sharing, sharing->row_of[between_rows[i].source],
				      between_rows[i].target, scan->found);
}

static void scan_block(void *context, size_t from, size_t to, unsigned worker)
{
	struct sharing *sharing = context;

	hc_scan_links(sharing->naming->roots, sharing->sources, from, to, note_crossings,
		      &(struct scan){sharing, &sharing->found[worker]});
}

static struct hc_rival *rival_of(struct hc_owner *root, uint32_t row)
{
	enum {
		MOST_RIVALS = 16
	};

	HC_EACH(rival, &root->rivals)
		if (rival->row == row)
			return rival;
	if (root->rivals.count == MOST_RIVALS) {
		struct hc_rival *least = root->rivals.items;
		HC_EACH(rival, &root->rivals)
			least = rival->bytes <= least->bytes ? rival : least;
		*least = (struct hc_rival){.row = row};
		return least;
	}
	HC_PUSH(&root->rivals, {.row = row});
	return &HC_LAST(&root->rivals);
}

static void share(struct sharing *sharing, hc_id id)
{
	uint32_t row = sharing->row_of[id], root = sharing->root_of[row];

	if (sharing->rows[row].depth <= sharing->current.depth ||
	    hc_bit_test(sharing->is_shared, id))
		return;
	// Beyond the first depth, a link into another owner's memory is a crossing of its own.
	if (root != sharing->current.rival && sharing->current.depth)
		return;
	if (!sharing->current.depth &&
	    root != sharing->root_of[sharing->row_of[sharing->current.target]])
		return;
	uint64_t size = hc_heap_get(sharing->naming->heap, id).size;
	hc_bit_set(sharing->is_shared, id);
	HC_PUSH(&sharing->next, id);
	for (; sharing->rows[row].depth > sharing->current.depth; row = sharing->rows[row].parent)
		sharing->rows[row].retained -= size;
}

static void share_targets(void *context, const struct hc_link *links, size_t count)
{
	struct sharing *sharing = context;
	bool is_stale[HC_LINK_BATCH];

	hc_find_unowning(sharing->naming, links, count, is_stale);
	for (size_t i = 0; i < count; i++)
		if (!is_stale[i])
			share(sharing, links[i].target);
}

static void spread_from(struct sharing *sharing, struct hc_scanner *scanner,
			struct crossing crossing)
{
	struct hc_owner *root = &sharing->rows[sharing->root_of[sharing->row_of[crossing.target]]];
	uint64_t before = root->retained;
	hc_u32s level = {0};

	sharing->current = crossing;
	share(sharing, crossing.target);
	while (sharing->next.count && !hc_cancelled()) {
		hc_u32s done = level;
		level = sharing->next;
		sharing->next = done;
		sharing->next.count = 0;
		hc_scan_ids(scanner, level.items, level.count);
	}
	free(level.items);
	if (crossing.depth)
		return;
	struct hc_rival *rival = rival_of(root, crossing.rival);
	rival->bytes += before - root->retained;
}

static int shallowest_first(const void *left, const void *right, void *context)
{
	const struct crossing *a = left, *b = right;
	const struct sharing *sharing = context;

	if (a->depth != b->depth)
		return HC_COMPARE(a->depth, b->depth);
	// The rival with the most memory of its own is the one most worth naming.
	if (a->rival != b->rival)
		return HC_COMPARE(sharing->rows[b->rival].held.bytes,
				  sharing->rows[a->rival].held.bytes)
			       ?: HC_COMPARE(a->rival, b->rival);
	return HC_COMPARE(a->target, b->target);
}

static int most_reaching_first(const void *left, const void *right)
{
	const struct hc_rival *a = left, *b = right;

	return HC_COMPARE(b->bytes, a->bytes) ?: HC_COMPARE(a->row, b->row);
}

static void note_root_links(struct sharing *sharing, const struct hc_placement *placement)
{
	const struct hc_root_owners *roots = &placement->tree->roots;

	memset(sharing->ranks, HC_WEAKEST_RANK, placement->ownership->rows.count);
	HC_EACH(link, &roots->links) {
		uint8_t *rank = &sharing->ranks[placement->root_rows[link->owner]];
		*rank = HC_MIN(*rank, link->rank);
	}
	HC_EACH(link, &roots->links) {
		uint32_t root = placement->root_rows[link->owner],
			 row = sharing->row_of[link->target];
		// An owner's own pointer to a row just below it is the tree's.
		if (link->rank <= sharing->ranks[sharing->root_of[row]] &&
		    sharing->rows[row].parent != root && link->rank != HC_WEAKEST_RANK)
			note_crossing(sharing, root, link->target, sharing->found);
	}
}

void hc_find_sharing(const struct hc_placement *placement, enum hc_sharing_scope scope)
{
	const struct hc_ownership *ownership = placement->ownership;
	const struct hc_naming *naming = placement->tree->naming;
	struct sharing sharing = {ownership->rows.items,
				  ownership->row_of,
				  naming,
				  scope == HC_OF_ROOTS ? placement->tree->borders
						       : placement->tree->has_other_edges,
				  scope == HC_OF_ROOTS ? 0 : UINT32_MAX,
				  hc_alloc(ownership->rows.count, sizeof(uint32_t)),
				  hc_alloc(ownership->rows.count, 1),
				  .is_shared = hc_bitmap_create(naming->heap->count)};
	HC_AUTO(hc_scanner) *scanner = hc_scanner_create(
		&(struct hc_scan_rules){naming->roots, share_targets, .context = &sharing});
	crossings *all = sharing.found;

	for (size_t i = 1; i < ownership->rows.count; i++)
		sharing.root_of[i] =
			sharing.rows[i].parent ? sharing.root_of[sharing.rows[i].parent] : i;
	note_root_links(&sharing, placement);
	hc_heap_parallel(naming->heap, "finding what is shared", scan_block, &sharing);
	for (unsigned worker = 1; worker < HC_MAX_THREADS; worker++) {
		HC_EACH(crossing, &sharing.found[worker])
			HC_PUSH(all, *crossing);
		free(sharing.found[worker].items);
	}
	if (all->count)
		qsort_r(all->items, all->count, sizeof(*all->items), shallowest_first, &sharing);
	HC_EACH(crossing, all)
		spread_from(&sharing, scanner, *crossing);
	HC_EACH(row, &ownership->rows)
		HC_SORT(&row->rivals, most_reaching_first);
	free(all->items);
	free(sharing.next.items);
	free(sharing.root_of);
	free(sharing.ranks);
	free(sharing.is_shared);
}
