// Breadth first, a level at a time, so that the reads of a level can be started early.
#include <heapcore/graph/chains.h>

#include <heapcore/util/work.h>

enum {
	AHEAD = 8,
	REPORT_EVERY = 1 << 16
};

static inline void expand(const struct hc_edges *edges, bool follow_weak, hc_id id,
			  uint64_t *reached, hc_u32s *next)
{
	struct hc_edge_list list = hc_edges_from(edges, id);

	HC_EACH(edge, &list) {
		hc_id target = *edge & ~HC_WEAK;
		if ((*edge & HC_WEAK && !follow_weak) || hc_bit_test(reached, target))
			continue;
		hc_bit_set(reached, target);
		HC_PUSH(next, target);
	}
}

void hc_edges_flood(const struct hc_edges *edges, bool follow_weak, hc_u32s *pending,
		    uint64_t *reached)
{
	struct hc_chains chains = {.edges = edges};
	hc_u32s level = *pending, next = {0};

	hc_progress_begin("following references", edges->count);
	for (size_t steps = 0; level.count;) {
		for (size_t i = 0; i < level.count; i++) {
			if (i + 2 * AHEAD < level.count) {
				__builtin_prefetch(&edges->heads[level.items[i + 2 * AHEAD]]);
				__builtin_prefetch(
					hc_edges_from_early(edges, level.items[i + AHEAD]));
			} else if (level.count < AHEAD) {
				hc_chains_step(&chains, level.items[i]);
			}
			expand(edges, follow_weak, level.items[i], reached, &next);
			if (++steps % REPORT_EVERY)
				continue;
			hc_progress_add(REPORT_EVERY);
			if (hc_cancelled())
				level.count = next.count = 0;
		}
		hc_u32s done = level;
		level = next;
		next = done;
		next.count = 0;
	}
	*pending = level;
	free(next.items);
	hc_chains_deinit(&chains);
}

void hc_edges_spread(const struct hc_edges *edges, bool follow_weak, uint64_t *reached)
{
	HC_FREE uint64_t *starts = hc_bitmap_copy(reached, edges->count);
	HC_FREE_VEC hc_u32s pending = {0};

	HC_EACH_BIT(id, starts, edges->count)
		expand(edges, follow_weak, id, reached, &pending);
	hc_edges_flood(edges, follow_weak, &pending, reached);
}
