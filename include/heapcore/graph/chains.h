// Speeds up a search along a long chain, such as a list in shuffled order, where each step would
// wait for memory. Scouts walk many short runs of the chain at once, and note what they pass; the
// search then fetches a whole run when it gets to its start. That changes no result.
#pragma once

#include <heapcore/graph/edges.h>

enum {
	HC_RUN_EVERY = 128 // a run starts at each id that is a multiple of this
};

// All zeros, with `edges` set, has no runs yet.
struct hc_chains {
	const struct hc_edges *edges;
	size_t narrow_steps;
	struct hc_edge_list *runs;
	HC_VEC(void *) blocks;
};
void hc_chains_deinit(struct hc_chains *chains);
void hc_chains_enter_run(struct hc_chains *chains, hc_id id);

// For each step of a search that has too little pending to fetch ahead by itself.
static inline void hc_chains_step(struct hc_chains *chains, hc_id id)
{
	if (id % HC_RUN_EVERY == 0)
		hc_chains_enter_run(chains, id);
}
