// Extends a set along references, depth first. Each allocation is reached once, and the rules are
// applied to it once, in the state in which it was reached.
#include "analysis/sets/links.h"

#include <heapcore/analysis/reach.h>
#include <heapcore/util/work.h>

struct way {
	struct hc_link_filter filter;
	uint64_t *others;
	struct hc_referrers referrers; // built on first use
};

struct candidate {
	hc_id from, to;
	uint32_t rule;
};

struct walk {
	const struct hc_heap *heap;
	const struct hc_extension *rules;
	struct way *ways;
	size_t count;
	struct hc_set reached;
	HC_VEC(struct candidate) waiting;
	hc_u32s neighbours;
	hc_extension_steps *steps;
};

static bool prepare(struct hc_analysis *analysis, const struct hc_extension *rule,
		    struct hc_skips skips, struct way *way)
{
	const struct hc_heap *heap = analysis->heap;
	const uint64_t *others =
		rule->direction == HC_EXTEND_TO_LEAKED ? hc_analysis_leaked(analysis) : heap->used;
	bool is_incoming = rule->direction == HC_EXTEND_IN;

	if (!others || !hc_link_filter_init(&way->filter, analysis, skips))
		return false;
	way->others = hc_bitmap_copy(others, heap->count);
	if (rule->others)
		hc_bitmap_intersect(way->others, rule->others, heap->count);
	way->filter.source_offset = is_incoming ? rule->other_offset : rule->member_offset;
	way->filter.target_offset = is_incoming ? rule->member_offset : rule->other_offset;
	if (is_incoming)
		way->filter.sources = way->others;
	else
		way->filter.targets = way->others;
	return true;
}

static void find_neighbours(struct walk *walk, size_t rule, const struct hc_allocation *member)
{
	const struct hc_heap *heap = walk->heap;
	struct way *way = &walk->ways[rule];

	walk->neighbours.count = 0;
	if (walk->rules[rule].direction != HC_EXTEND_IN) {
		hc_links_from(&way->filter, member, &walk->neighbours);
		return;
	}
	if (!way->referrers.ends) {
		// Free members have referrers too.
		HC_FREE uint64_t *all = hc_bitmap_copy(heap->used, heap->count);
		struct hc_link_filter filter = way->filter;
		hc_bitmap_unite(all, heap->free, heap->count);
		filter.targets = walk->rules[rule].members ? walk->rules[rule].members : all;
		hc_referrers_init(&way->referrers, &filter);
	}
	hc_referrers_of(&way->referrers, member->id, &walk->neighbours);
}

// The candidates go on the stack backwards, so that the first rule's lowest one is next.
static void reach(struct walk *walk, hc_id id, uint32_t state)
{
	struct hc_allocation member = hc_heap_get(walk->heap, id);

	hc_bit_set(walk->reached.members, id);
	HC_PUSH(&walk->reached.order, id);
	for (size_t rule = walk->count; rule--;) {
		const uint64_t *members = walk->rules[rule].members;
		if (walk->rules[rule].state != state || (members && !hc_bit_test(members, id)))
			continue;
		find_neighbours(walk, rule, &member);
		while (walk->neighbours.count) {
			hc_id neighbour = HC_POP(&walk->neighbours);
			if (walk->steps || !hc_bit_test(walk->reached.members, neighbour))
				HC_PUSH(&walk->waiting, {id, neighbour, rule});
		}
	}
}

static void extend_from(struct walk *walk, hc_id id)
{
	reach(walk, id, 0);
	while (walk->waiting.count && !hc_cancelled()) {
		struct candidate next = HC_POP(&walk->waiting);
		bool is_repeat = hc_bit_test(walk->reached.members, next.to);
		if (walk->steps)
			HC_PUSH(walk->steps, {next.from, next.to, next.rule,
					      walk->reached.order.count, is_repeat});
		if (!is_repeat)
			reach(walk, next.to, walk->rules[next.rule].next_state);
	}
}

void hc_set_extend(struct hc_analysis *analysis, struct hc_set *set,
		   const struct hc_extension *rules, size_t count, struct hc_skips skips,
		   hc_extension_steps *steps)
{
	struct walk walk = {.heap = analysis->heap,
			    .rules = rules,
			    .ways = hc_alloc(count, sizeof(struct way)),
			    .count = count,
			    .reached.members = hc_bitmap_create(analysis->heap->count),
			    .steps = steps};
	bool is_ready = true;
	hc_id id;

	for (size_t i = 0; i < count && is_ready; i++)
		is_ready = prepare(analysis, &rules[i], skips, &walk.ways[i]);
	hc_progress_begin("extending the set", 0);
	for (size_t position = 0;
	     is_ready && !hc_cancelled() && hc_set_next(walk.heap, set, &position, &id);)
		if (!hc_bit_test(walk.reached.members, id))
			extend_from(&walk, id);
	hc_set_deinit(set);
	*set = walk.reached;

	for (size_t i = 0; i < count; i++) {
		free(walk.ways[i].others);
		hc_referrers_deinit(&walk.ways[i].referrers);
	}
	free(walk.ways);
	free(walk.waiting.items);
	free(walk.neighbours.items);
}
