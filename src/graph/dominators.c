// Semidominators as in Lengauer and Tarjan, then each dominator as the nearest common ancestor of
// a node's parent and its semidominator. That search takes skew-binary jumps, since a long list
// whose elements are also in an index would make plain steps quadratic. Nothing recurses.
#include <heapcore/graph/dominators.h>

#include <heapcore/util/work.h>

enum {
	AHEAD = 16,
	POLL_EVERY = 1 << 16
};

struct work {
	struct hc_edges *edges;
	const hc_holds *holds;
	size_t count;	   // of positions so far
	uint32_t *numbers; // from an id to its position; 0 until visited
	// By position:
	uint32_t *nodes, *parents, *semis;
	uint32_t *first, *sources; // edges that come from a later position
};

static bool should_stop(size_t step)
{
	if (step % POLL_EVERY)
		return false;
	hc_progress_add(POLL_EVERY);
	return hc_cancelled();
}

static uint32_t visit(struct work *work, uint32_t node, uint32_t parent)
{
	work->nodes[work->count] = node;
	work->parents[work->count] = parent;
	return work->count++;
}

// While a node is open, its entry in `semis` is the next of its edges to try.
static void search_from(struct work *work, hc_id start, uint32_t owner)
{
	uint32_t at = work->numbers[start] = visit(work, start, owner);

	while (at != owner) {
		struct hc_edge_list list = hc_edges_from(work->edges, work->nodes[at]);
		size_t next = work->semis[at];
		for (size_t i = next; i < HC_MIN(list.count, next + 4); i++) {
			__builtin_prefetch(&work->numbers[list.items[i]]);
			__builtin_prefetch(&work->edges->heads[list.items[i]]);
		}
		while (next < list.count && work->numbers[list.items[next]])
			next++;
		if (next < list.count) {
			work->semis[at] = next + 1 == list.count ? UINT32_MAX : next + 1;
			at = work->numbers[list.items[next]] = visit(work, list.items[next], at);
			if (should_stop(at))
				return;
			continue;
		}
		// Passing over finished nodes here spares a second read of their edges.
		do
			at = work->parents[at];
		while (at != owner && work->semis[at] == UINT32_MAX);
	}
}

static void number_nodes(struct work *work, hc_u32s *owner_positions)
{
	const hc_holds *holds = work->holds;

	hc_progress_begin("ordering the graph", work->edges->count);
	visit(work, HC_NO_ID, 0);
	for (size_t i = 0; i < holds->count && !hc_cancelled(); i++) {
		const struct hc_hold *hold = &holds->items[i];
		if (!i || hold->owner != hold[-1].owner)
			HC_PUSH(owner_positions, visit(work, work->edges->count + hold->owner, 0));
		if (!work->numbers[hold->target])
			search_from(work, hold->target, HC_LAST(owner_positions));
	}
	memcpy(work->semis, work->parents, work->count * sizeof(uint32_t));
}

// An edge from an earlier position bounds the semidominator at once. The others are counted in the
// first round, and listed in the second.
static inline void note_edge(struct work *work, uint32_t from, uint32_t to)
{
	if (from > to && work->sources)
		work->sources[--work->first[to]] = from;
	else if (from > to)
		work->first[to]++;
	else if (!work->sources && from < work->semis[to])
		work->semis[to] = from;
}

// Turns each edge's target into its position, once, where both rounds can read it in order.
static void renumber_block(void *context, size_t block, unsigned worker)
{
	const struct work *work = context;
	struct hc_edges *edges = work->edges;

	(void)worker;
	for (size_t id = block * HC_BLOCK_IDS;
	     id < HC_MIN((block + 1) * HC_BLOCK_IDS, edges->count); id++) {
		struct hc_edge_list list = hc_edges_from(edges, id);
		for (size_t i = 0; i < list.count; i++)
			((uint32_t *)list.items)[i] = work->numbers[list.items[i]];
	}
}

static void note_all_edges(struct work *work, const hc_u32s *owner_positions)
{
	size_t count = work->edges->count, owner = 0;

	hc_progress_begin("reversing the references", count);
	for (size_t id = 0; id < count && !should_stop(id); id++) {
		struct hc_edge_list soon =
			hc_edges_from(work->edges, HC_MIN(id + AHEAD, count - 1));
		for (size_t i = 0; i < HC_MIN(soon.count, 2); i++)
			__builtin_prefetch(
				soon.items[i] < work->numbers[HC_MIN(id + AHEAD, count - 1)]
					? &work->first[soon.items[i]]
					: &work->semis[soon.items[i]]);
		struct hc_edge_list list = hc_edges_from(work->edges, id);
		for (size_t i = 0; i < list.count && work->numbers[id]; i++)
			note_edge(work, work->numbers[id], list.items[i]);
	}
	HC_EACH(hold, work->holds) {
		owner += hold > work->holds->items && hold->owner != hold[-1].owner;
		// NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each hold has an owner
		note_edge(work, owner_positions->items[owner], work->numbers[hold->target]);
	}
}

static void list_later_sources(struct work *work, const hc_u32s *owner_positions)
{
	uint64_t total = 0;

	hc_parallel((work->edges->count + HC_BLOCK_IDS - 1) / HC_BLOCK_IDS, renumber_block, work);
	if (hc_cancelled())
		return;
	work->first = hc_alloc_table(work->count + 1, sizeof(uint32_t));
	note_all_edges(work, owner_positions);
	for (size_t at = 0; at <= work->count; at++)
		work->first[at] = total += work->first[at];
	if (total > UINT32_MAX)
		hc_alloc_fail();
	work->sources = hc_alloc_table(total, sizeof(uint32_t));
	note_all_edges(work, owner_positions);
}

// For a position already done: some ancestor, and the least semidominator on the way up to it.
struct shortcut {
	uint32_t ancestor, least;
};

// Halves the path as it goes, which needs no stack.
static inline uint32_t least_above(struct shortcut *shortcuts, uint32_t from, uint32_t done_after)
{
	uint32_t least = UINT32_MAX;

	while (from > done_after) {
		struct shortcut *own = &shortcuts[from];
		if (own->ancestor > done_after) {
			struct shortcut next = shortcuts[own->ancestor];
			*own = (struct shortcut){next.ancestor, HC_MIN(own->least, next.least)};
		}
		least = HC_MIN(least, own->least);
		from = own->ancestor;
	}
	return least;
}

static void find_semidominators(struct work *work, struct shortcut *shortcuts)
{
	hc_progress_begin("finding dominators", 2 * work->count);
	for (size_t at = work->count - 1; at && !should_stop(at); at--) {
		uint32_t semi = work->semis[at];
		for (size_t i = work->first[at + 1]; i-- > work->first[at];) {
			if (i >= 2 * AHEAD) {
				__builtin_prefetch(&shortcuts[work->sources[i - 2 * AHEAD]]);
				__builtin_prefetch(
					&shortcuts[shortcuts[work->sources[i - AHEAD]].ancestor]);
			}
			uint32_t least = least_above(shortcuts, work->sources[i], at);
			semi = HC_MIN(semi, least);
		}
		work->semis[at] = semi;
		shortcuts[at] = (struct shortcut){work->parents[at], semi};
	}
}

struct jump {
	uint32_t to, depth;
};

// Replaces each parent by the dominator.
static void find_dominators(struct work *work, struct jump *jumps)
{
	uint32_t *dominators = work->parents;

	jumps[0] = (struct jump){0};
	for (size_t at = 1; at < work->count && !should_stop(at); at++) {
		uint32_t above = dominators[at], semi = work->semis[at];
		while (above > semi)
			above = jumps[above].to > semi ? jumps[above].to : dominators[above];
		dominators[at] = above;
		struct jump once = jumps[above], twice = jumps[once.to];
		bool are_equal = once.depth - twice.depth == twice.depth - jumps[twice.to].depth;
		jumps[at] = (struct jump){are_equal ? twice.to : above, once.depth + 1};
	}
}

static int by_owner(const void *left, const void *right)
{
	const struct hc_hold *a = left, *b = right;

	return a->owner != b->owner ? HC_COMPARE(a->owner, b->owner)
				    : HC_COMPARE(a->target, b->target);
}

struct hc_tree hc_dominators_find(struct hc_edges *edges, hc_holds *holds)
{
	size_t most = edges->count + holds->count + 1;
	HC_FREE_VEC hc_u32s owner_positions = {0};
	struct work work = {.edges = edges,
			    .holds = holds,
			    .numbers = hc_alloc_table(edges->count, sizeof(uint32_t)),
			    .nodes = hc_alloc_table(most, sizeof(uint32_t)),
			    .parents = hc_alloc_table(most, sizeof(uint32_t)),
			    .semis = hc_alloc_table(most, sizeof(uint32_t))};

	HC_SORT(holds, by_owner);
	number_nodes(&work, &owner_positions);
	list_later_sources(&work, &owner_positions);
	hc_edges_destroy(edges);
	hc_free_table(work.numbers);

	HC_FREE_TABLE void *scratch =
		hc_alloc_table(work.count, HC_MAX(sizeof(struct shortcut), sizeof(struct jump)));
	if (!hc_cancelled())
		find_semidominators(&work, scratch);
	if (!hc_cancelled())
		find_dominators(&work, scratch);
	hc_free_table(work.semis);
	hc_free_table(work.first);
	hc_free_table(work.sources);
	return (struct hc_tree){work.count, work.nodes, work.parents};
}
