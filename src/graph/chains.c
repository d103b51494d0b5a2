#include <heapcore/graph/chains.h>

#include <heapcore/util/work.h>

enum {
	SCOUTS = 32,
	LONGEST_RUN = 8 * HC_RUN_EVERY,
	RUNS_A_TASK = 4096,
	// Scouting costs about as much as one slow step for this many ids.
	IDS_A_STEP = 32,
	SMALL_ENOUGH_FOR_THE_CACHE = 1 << 18
};

struct scout {
	size_t run;
	hc_id previous, at;
	uint32_t count;
	hc_id passed[LONGEST_RUN];
};

// The first target that leads on, other than back.
static hc_id next_in_chain(const struct hc_edges *edges, const struct scout *scout)
{
	enum {
		MOST_TRIED = 4
	};
	struct hc_edge_list list = hc_edges_from(edges, scout->at);

	if (list.count == 1)
		return list.items[0] & edges->id_mask;
	for (size_t i = 0; i < HC_MIN(list.count, MOST_TRIED); i++) {
		hc_id target = list.items[i] & edges->id_mask;
		if (list.items[i] < HC_WEAK && target != scout->previous &&
		    edges->heads[target] != HC_NO_ID)
			return target;
	}
	return HC_NO_ID;
}

// False once the run is complete.
static bool advance(const struct hc_edges *edges, struct scout *scout)
{
	hc_id next = next_in_chain(edges, scout);

	if (next == HC_NO_ID)
		return false;
	__builtin_prefetch(&edges->heads[next]);
	scout->previous = scout->at;
	scout->passed[scout->count++] = scout->at = next;
	return next % HC_RUN_EVERY && scout->count < LONGEST_RUN;
}

static void scout_runs(void *context, size_t task, unsigned worker)
{
	enum {
		ROOM = RUNS_A_TASK * HC_RUN_EVERY * 9 / 8
	};
	struct hc_chains *chains = context;
	size_t next = task * RUNS_A_TASK, busy = 0, used = 0,
	       end = HC_MIN(next + RUNS_A_TASK, (chains->edges->count - 1) / HC_RUN_EVERY + 1);
	HC_FREE struct scout *scouts = hc_alloc(SCOUTS, sizeof(*scouts));
	hc_id *room = chains->blocks.items[task] = hc_alloc_table(ROOM, sizeof(hc_id));

	(void)worker;
	do {
		for (struct scout *scout = scouts; scout < scouts + SCOUTS; scout++) {
			if (scout->run && advance(chains->edges, scout))
				continue;
			// Runs that merge could pass each id many times, so there is a limit.
			if (scout->run && used + scout->count <= ROOM) {
				chains->runs[scout->run - 1] =
					(struct hc_edge_list){memcpy(room + used, scout->passed,
								     scout->count * sizeof(hc_id)),
							      scout->count};
				used += scout->count;
			}
			busy += (next < end) - (scout->run != 0);
			scout->previous = HC_NO_ID;
			scout->at = next * HC_RUN_EVERY;
			scout->count = 0;
			scout->run = next < end ? ++next : 0;
		}
	} while (busy);
}

static void find_runs(struct hc_chains *chains)
{
	size_t runs = (chains->edges->count - 1) / HC_RUN_EVERY + 1;

	chains->runs = hc_alloc(runs, sizeof(*chains->runs));
	for (size_t i = 0; i < runs; i += RUNS_A_TASK)
		HC_PUSH(&chains->blocks, NULL);
	hc_parallel(chains->blocks.count, scout_runs, chains);
}

static struct hc_edge_list run_after(const struct hc_chains *chains, struct hc_edge_list run)
{
	bool leads_on = run.count && run.items[run.count - 1] % HC_RUN_EVERY == 0;

	return leads_on ? chains->runs[run.items[run.count - 1] / HC_RUN_EVERY]
			: (struct hc_edge_list){0};
}

void hc_chains_enter_run(struct hc_chains *chains, hc_id id)
{
	const struct hc_edges *edges = chains->edges;

	chains->narrow_steps += HC_RUN_EVERY;
	if (!chains->runs && edges->count > SMALL_ENOUGH_FOR_THE_CACHE &&
	    chains->narrow_steps > edges->count / IDS_A_STEP)
		find_runs(chains);
	if (!chains->runs)
		return;
	// The heads of this run were fetched a run ago, so now their lists can be.
	struct hc_edge_list run = chains->runs[id / HC_RUN_EVERY], next = run_after(chains, run);
	HC_EACH(member, &next)
		__builtin_prefetch(&edges->heads[*member]);
	HC_EACH(member, &run)
		if (hc_edges_from_early(edges, *member))
			__builtin_prefetch(hc_edges_from_early(edges, *member));
}

void hc_chains_deinit(struct hc_chains *chains)
{
	HC_EACH(block, &chains->blocks)
		hc_free_table(*block);
	free(chains->blocks.items);
	free(chains->runs);
}
