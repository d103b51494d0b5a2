// Keeps a stale word or a borrowed pointer from taking a share in what something else owns.
#include <heapcore/graph/dominators.h>

#include <heapcore/util/work.h>

// An allocation's level is the first round that reaches it, from 1. After the rounds of the holds
// comes one that crosses a single weak edge, and one that crosses any number.
enum {
	ONE_WEAK_EDGE = HC_WEAKEST_RANK + 1,
	ANY_EDGE
};

struct ranking {
	struct hc_edges *edges;
	uint8_t *levels;
	uint64_t *reached, *levelled;
	hc_u32s pending;
};

static void start_at(struct ranking *ranking, hc_id id)
{
	if (hc_bit_test(ranking->reached, id))
		return;
	hc_bit_set(ranking->reached, id);
	HC_PUSH(&ranking->pending, id);
}

static void start_behind_weak_edges(struct ranking *ranking)
{
	HC_EACH_BIT(id, ranking->levelled, ranking->edges->count) {
		struct hc_edge_list list = hc_edges_from(ranking->edges, id);
		HC_EACH(edge, &list)
			if (*edge & HC_WEAK)
				start_at(ranking, *edge & ~HC_WEAK);
	}
}

static void finish_level(struct ranking *ranking, uint8_t level)
{
	hc_edges_flood(ranking->edges, level == ANY_EDGE, &ranking->pending, ranking->reached);
	for (size_t word = 0; word < hc_bitmap_words(ranking->edges->count); word++) {
		for (uint64_t bits = ranking->reached[word] & ~ranking->levelled[word]; bits;
		     bits &= bits - 1)
			ranking->levels[64 * word + __builtin_ctzll(bits)] = level;
		ranking->levelled[word] = ranking->reached[word];
	}
}

static bool counts(uint8_t from, uint8_t to, bool is_weak)
{
	if (!from)
		return false;
	return is_weak ? to == ANY_EDGE || (to == ONE_WEAK_EDGE && from < to) : from == to;
}

static void prune_block(void *context, size_t block, unsigned worker)
{
	const struct ranking *ranking = context;
	struct hc_edges *edges = ranking->edges;

	(void)worker;
	for (size_t id = block * HC_BLOCK_IDS;
	     id < HC_MIN((block + 1) * HC_BLOCK_IDS, edges->count); id++) {
		struct hc_edge_list list = hc_edges_from(edges, id);
		uint32_t *items = (uint32_t *)list.items;
		size_t kept = 0;
		for (size_t i = 0; i < list.count; i++) {
			uint32_t target = items[i] & ~HC_WEAK;
			bool is_kept = counts(ranking->levels[id], ranking->levels[target],
					      items[i] & HC_WEAK);
			items[kept] = target;
			kept += is_kept;
		}
		if (kept < 2)
			edges->heads[id] = kept ? items[0] : HC_NO_ID;
		else
			items[-1] = kept;
	}
}

void hc_drop_outranked(struct hc_edges *edges, hc_holds *holds)
{
	struct ranking ranking = {edges,
				  hc_alloc_table(edges->count, 1),
				  hc_bitmap_create(edges->count),
				  hc_bitmap_create(edges->count),
				  {0}};
	size_t kept = 0;

	for (unsigned level = 1; level <= ANY_EDGE; level++) {
		HC_EACH(hold, holds)
			if (hold->rank + 1U == level)
				start_at(&ranking, hold->target);
		if (level >= ONE_WEAK_EDGE)
			start_behind_weak_edges(&ranking);
		finish_level(&ranking, level);
	}
	hc_parallel((edges->count + HC_BLOCK_IDS - 1) / HC_BLOCK_IDS, prune_block, &ranking);
	HC_EACH(hold, holds)
		if (hold->rank + 1 == ranking.levels[hold->target])
			holds->items[kept++] = *hold;
	holds->count = kept;
	hc_free_table(ranking.levels);
	free(ranking.reached);
	free(ranking.levelled);
	free(ranking.pending.items);
}
