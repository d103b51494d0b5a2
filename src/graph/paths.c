#include <heapcore/graph/paths.h>

#include <heapcore/util/work.h>

struct search {
	const struct hc_edges *edges;
	uint32_t *parents;
	hc_id *queue;
	size_t queued;
};

static void arrive(struct search *search, hc_id id, uint32_t parent)
{
	if (search->parents[id] != HC_NO_ID)
		return;
	search->parents[id] = parent;
	search->queue[search->queued++] = id;
}

static void expand(struct search *search, size_t position, uint32_t strength)
{
	enum {
		AHEAD = 8
	};
	hc_id id = search->queue[position];

	if (position + 2 * AHEAD < search->queued) {
		__builtin_prefetch(&search->edges->heads[search->queue[position + 2 * AHEAD]]);
		__builtin_prefetch(
			hc_edges_from_early(search->edges, search->queue[position + AHEAD]));
	}
	struct hc_edge_list list = hc_edges_from(search->edges, id);
	HC_EACH(edge, &list)
		if ((*edge & HC_WEAK) == strength)
			arrive(search, *edge & ~HC_WEAK, id);
}

// Each round crosses one more weak edge, and then spreads over strong ones.
uint32_t *hc_shortest_paths(const struct hc_edges *edges, const struct hc_start *starts,
			    size_t count)
{
	struct search search = {edges, hc_alloc_table(edges->count, sizeof(uint32_t)),
				hc_alloc_table(edges->count, sizeof(hc_id)), 0};
	size_t spread = 0, crossed = 0;

	hc_progress_begin("finding paths", 0);
	memset(search.parents, 0xff, edges->count * sizeof(uint32_t));
	for (unsigned round = 0; (round < 2 || spread < search.queued) && !hc_cancelled();
	     round++) {
		for (size_t i = 0; i < count && round < 2; i++)
			if (starts[i].edge >> 31 == round)
				arrive(&search, starts[i].edge & ~HC_WEAK,
				       HC_FROM_ANCHOR | starts[i].anchor);
		while (spread < search.queued && !hc_cancelled())
			expand(&search, spread++, 0);
		while (crossed < spread && !hc_cancelled())
			expand(&search, crossed++, HC_WEAK);
	}
	hc_free_table(search.queue);
	return search.parents;
}
