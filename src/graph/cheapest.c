// Dijkstra's algorithm with a bucket for each cost. The tree's own list of nodes is the queue of a
// breadth-first search over the edges that cost nothing.
#include <heapcore/graph/cheapest.h>

#include <heapcore/graph/chains.h>
#include <heapcore/util/work.h>

enum {
	AHEAD = 12,
	CROWD = 4096,
	POLL_EVERY = 1 << 16
};

struct growth {
	struct hc_cheapest *search;
	const struct hc_edges *edges;
	const struct hc_tariff *tariff;
	struct hc_chains chains;
	unsigned cost;
};

void hc_cheapest_init(struct hc_cheapest *search, size_t id_count, size_t owner_count)
{
	size_t most = 1 + owner_count + id_count;

	*search = (struct hc_cheapest){{1 + owner_count, hc_alloc_table(most, sizeof(uint32_t)),
					hc_alloc_table(most, sizeof(uint32_t))},
				       hc_bitmap_create(id_count),
				       .has_other_edges = hc_bitmap_create(id_count)};
	search->tree.nodes[0] = HC_NO_ID;
	for (size_t owner = 0; owner < owner_count; owner++)
		search->tree.nodes[owner + 1] = id_count + owner;
}

void hc_cheapest_deinit(struct hc_cheapest *search)
{
	hc_tree_deinit(&search->tree);
	free(search->reached);
	free(search->has_other_edges);
	for (unsigned cost = 0; cost <= HC_DEAREST_PATH; cost++)
		free(search->offers[cost].items);
}

void hc_cheapest_offer(struct hc_cheapest *search, uint32_t from, hc_id target, unsigned cost)
{
	__typeof__(*search->offers) *offers = &search->offers[HC_MIN(cost, HC_DEAREST_PATH)];

	// All the elements of a structure may point back at one block.
	if (!offers->count || HC_LAST(offers).target != target)
		HC_PUSH(offers, {from, target});
}

static inline void attach(struct hc_cheapest *search, uint32_t from, hc_id id)
{
	hc_bit_set(search->reached, id);
	search->tree.nodes[search->tree.count] = id;
	search->tree.parents[search->tree.count++] = from;
}

static inline void expand(const struct growth *growth, uint32_t at)
{
	struct hc_cheapest *search = growth->search;
	const struct hc_tariff *tariff = growth->tariff;
	hc_id id = search->tree.nodes[at];
	struct hc_edge_list list = hc_edges_from(growth->edges, id);
	bool has_other_edges = false;

	HC_EACH(edge, &list) {
		hc_id target = *edge & growth->edges->id_mask;
		unsigned grade = hc_edge_grade(growth->edges, *edge), cost = 0;
		if (hc_bit_test(search->reached, target)) {
			has_other_edges = true;
			continue;
		}
		if (grade && growth->cost < HC_DEAREST_PATH)
			cost = (hc_bit_test(tariff->crowded, target) ? tariff->crowded_costs
								     : tariff->costs)[grade];
		has_other_edges |= cost;
		if (cost)
			hc_cheapest_offer(search, at, target, growth->cost + cost);
		else
			attach(search, at, target);
	}
	if (has_other_edges)
		hc_bit_set(search->has_other_edges, id);
}

static inline void fetch_ahead(struct growth *growth, size_t at, size_t end)
{
	const struct hc_edges *edges = growth->edges;
	const uint32_t *nodes = growth->search->tree.nodes;

	if (at + 3 * AHEAD < end) {
		__builtin_prefetch(&edges->heads[nodes[at + 3 * AHEAD]]);
		__builtin_prefetch(hc_edges_from_early(edges, nodes[at + 2 * AHEAD]));
		struct hc_edge_list soon = hc_edges_from(edges, nodes[at + AHEAD]);
		for (size_t i = 0; i < HC_MIN(soon.count, 2); i++)
			__builtin_prefetch(
				&growth->search->reached[(soon.items[i] & edges->id_mask) / 64]);
	} else if (at + AHEAD > end) {
		hc_chains_step(&growth->chains, nodes[at]);
	}
}

// From the nodes at these positions, over all edges that cost nothing.
static void spread(struct growth *growth, size_t first, size_t end)
{
	const struct hc_tree *tree = &growth->search->tree;
	size_t at = tree->count;

	for (; first < end; first++) {
		fetch_ahead(growth, first, end);
		expand(growth, first);
	}
	for (; at < tree->count; at++) {
		fetch_ahead(growth, at, tree->count);
		expand(growth, at);
		if (at % POLL_EVERY)
			continue;
		hc_progress_add(POLL_EVERY);
		if (hc_cancelled())
			return;
	}
}

void hc_cheapest_grow(struct hc_cheapest *search, const struct hc_edges *edges,
		      const struct hc_tariff *tariff)
{
	struct growth growth = {search, edges, tariff, .chains.edges = edges};
	const struct hc_tree *tree = &search->tree;

	hc_progress_begin("choosing owners", edges->count);
	for (; growth.cost <= HC_DEAREST_PATH && !hc_cancelled(); growth.cost++) {
		size_t first = tree->count;
		// Each gets its own target before any spreads.
		HC_EACH(offer, &search->offers[growth.cost])
			if (!hc_bit_test(search->reached, offer->target))
				attach(search, offer->from, offer->target);
		free(search->offers[growth.cost].items);
		memset(&search->offers[growth.cost], 0, sizeof(*search->offers));
		// So many are the like parts of one structure, and are quicker side by side.
		bool is_crowd = tree->count - first > CROWD;
		for (size_t last = tree->count, end = first; first < last; first = end) {
			while (end < last &&
			       (is_crowd || tree->parents[end] == tree->parents[first]))
				end++;
			spread(&growth, first, end);
		}
	}
	hc_chains_deinit(&growth.chains);
}
