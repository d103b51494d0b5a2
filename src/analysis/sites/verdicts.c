// Tells from one core whether a site grows, by when its live blocks were born.
//
// Time is counted in the process's allocations, so idle hours change nothing, and a site's life
// runs from its first block to the end of the record. A site that leaks or hoards has survivors
// from all of that life. A cache has lost its oldest, and a table built once has no recent ones.
//
// This is wrong about the future: a cache that is still filling, or a table that was the last
// thing built, has only ever grown, and is called growing.
#include "analysis/sites/table.h"

#include <heapcore/util/work.h>

enum {
	QUARTERS = 4,
	LEAST_BLOCKS_FOR_A_TREND = 4,
	// With fewer alive, a block lasts for about that many of its site's allocations at most.
	FEW_BLOCKS = 32,
	// Chance may find this many samples alive at a site whose blocks all die young.
	STRAY_SAMPLES = 2,
	LEAST_SAMPLES = 8,
};
// Each is a share.
static const double FAIR_PART = 1.0 / 16, EARLY = 0.05, HARDLY_ANY = 0.05, NEARLY_ALL = 0.9;

struct evidence {
	struct hc_total allocated, live; // counts in units of HC_RECORD_ONE
	uint64_t first_time;
	uint64_t seen;		   // recorded live blocks
	double start;		   // of the site's life, as a share of the process's
	double earliest, latest;   // births, as shares of the site's life
	double quarters[QUARTERS]; // shares of the live blocks
};

static uint64_t excess(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static double freed_share(uint64_t allocated, uint64_t live)
{
	return allocated ? (double)excess(allocated, live) / (double)allocated : 1;
}

static bool has_survivors_throughout(const struct evidence *site)
{
	const double *quarters = site->quarters;
	bool keeps_oldest = quarters[0] >= FAIR_PART &&
			    site->earliest < EARLY + LEAST_BLOCKS_FOR_A_TREND / (double)site->seen;

	return site->seen >= LEAST_BLOCKS_FOR_A_TREND && quarters[3] >= FAIR_PART &&
	       quarters[1] + quarters[2] >= FAIR_PART &&
	       (keeps_oldest || freed_share(site->allocated.count, site->live.count) < HARDLY_ANY);
}

// A vector or hash table that keeps being replaced by a larger one. Since it doubles, its last
// move may lie back half of its life.
static bool is_outgrowing(const struct evidence *site)
{
	return site->seen && site->allocated.count / 4 >= site->live.count &&
	       site->live.bytes >= site->allocated.bytes / 3 && site->latest > 0.45 &&
	       freed_share(site->allocated.count, site->live.count) >
		       freed_share(site->allocated.bytes, site->live.bytes) + 0.2;
}

static enum hc_site_verdict decide(const struct evidence *site)
{
	bool is_sampled = site->live.count != site->seen * HC_RECORD_ONE;
	bool is_few = site->live.count < (uint64_t)FEW_BLOCKS * HC_RECORD_ONE ||
		      site->seen <= STRAY_SAMPLES;
	bool frees_nearly_all =
		freed_share(site->allocated.count, site->live.count) >= NEARLY_ALL &&
		freed_share(site->allocated.bytes, site->live.bytes) >= NEARLY_ALL;

	if (has_survivors_throughout(site) || is_outgrowing(site))
		return frees_nearly_all ? HC_SITE_SEEPING : HC_SITE_GROWING;
	if (is_few && frees_nearly_all)
		return HC_SITE_TEMPORARY;
	return is_sampled && site->seen < LEAST_SAMPLES ? HC_SITE_UNDECIDED : HC_SITE_BOUNDED;
}

static void add_birth(struct evidence *site, double progress, uint64_t weight)
{
	double birth = progress > site->start ? (progress - site->start) / (1 - site->start) : 0;

	site->earliest = site->seen++ ? HC_MIN(site->earliest, birth) : birth;
	site->latest = HC_MAX(site->latest, birth);
	site->quarters[HC_MIN((size_t)(birth * QUARTERS), QUARTERS - 1U)] +=
		(double)weight / (double)site->live.count;
}

static void gather(const struct hc_sites *sites, struct evidence *all)
{
	const struct hc_record_tables *tables = sites->tables;
	struct hc_record_block block;

	for (size_t i = 0; i < sites->list.count; i++)
		all[i].first_time = UINT64_MAX;
	for (size_t i = 0; i < tables->stacks.count; i++) {
		const struct hc_record_stack *stack = &tables->stacks.items[i];
		struct evidence *site = &all[sites->stacks[i].site];
		if (!sites->stacks[i].native.count)
			continue;
		hc_total_add(&site->allocated, stack->allocated);
		hc_total_add(&site->live, stack->live);
		site->first_time = HC_MIN(site->first_time, stack->first_time);
	}
	for (size_t i = 0; i < sites->list.count; i++)
		all[i].start = hc_record_progress(tables, all[i].first_time);
	HC_EACH_ALLOCATION(allocation, sites->heap, sites->heap->used, 0, sites->heap->count) {
		if (hc_cancelled())
			return;
		if (hc_record_find(tables, &allocation, &block))
			add_birth(&all[sites->stacks[block.stack].site],
				  hc_record_progress(tables, block.time), block.weight);
	}
}

void hc_sites_judge(struct hc_sites *sites)
{
	HC_FREE struct evidence *all = hc_alloc(sites->list.count + 1, sizeof(*all));

	gather(sites, all);
	HC_EACH(site, &sites->list) {
		const struct evidence *evidence = &all[site->index];
		uint64_t count = hc_sites_whole(evidence->allocated.count);
		site->allocated = (struct hc_total){count, evidence->allocated.bytes};
		site->freed =
			(struct hc_total){excess(count, hc_sites_whole(evidence->live.count)),
					  excess(site->allocated.bytes, evidence->live.bytes)};
		site->verdict = sites->tables->profiler ? HC_SITE_UNDECIDED : decide(evidence);
	}
}

const char *hc_site_verdict_name(enum hc_site_verdict verdict)
{
	static const char *const names[] = {
		[HC_SITE_BOUNDED] = "bounded",
		[HC_SITE_GROWING] = "growing",
		[HC_SITE_TEMPORARY] = "mostly temporary",
		[HC_SITE_SEEPING] = "mostly temporary, but growing",
		[HC_SITE_UNDECIDED] = "too few samples",
		[HC_SITE_LOST] = "all leaked",
		[HC_SITE_MOSTLY_LOST] = "mostly leaked",
	};

	return names[verdict];
}
