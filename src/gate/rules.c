// Holds each leak against the suppressions.
//
// Of the rules that match a leak, the closest takes it, and of equally close ones the first. Else
// a broad rule could spend its max= on leaks that have a rule of their own.
#include "gate/rule_matches.h"
#include "gate/trial.h"
#include <heapcore/analysis/owning.h>

#include <heapcore/graph/components.h>
#include <heapcore/util/work.h>

// The blocks at the top of one leak share a component.
struct root {
	uint32_t component;
	hc_id id;
};

struct matcher {
	struct hc_trial *trial;
	const struct hc_heap *heap;
	struct hc_rule_matcher *names;
	const struct hc_edges *edges;
	uint64_t *members;
	uint64_t *spent; // for each rule, in this process
	hc_u32s pending;
};

// SIZE_MAX where no rule with room matches.
static size_t choose_rule(struct matcher *matcher, const struct root *roots, size_t count)
{
	const hc_rules *rules = &matcher->trial->gate->rules;
	size_t chosen = SIZE_MAX, full = SIZE_MAX;
	enum hc_closeness closest = 0;

	for (size_t i = 0; i < count; i++) {
		struct hc_allocation block = hc_heap_get(matcher->heap, roots[i].id);
		hc_rule_matches matches = hc_rule_matcher_find(matcher->names, &block);
		struct hc_range sizes = {hc_heap_requests_for(matcher->heap, &block).start,
					 block.size + 1};
		HC_EACH(match, &matches) {
			if (!hc_rule_matches_size(&rules->items[match->rule], sizes))
				continue;
			if (matcher->spent[match->rule] >= rules->items[match->rule].most) {
				full = match->rule;
			} else if (match->closeness > closest ||
				   (match->closeness == closest && match->rule < chosen)) {
				closest = match->closeness;
				chosen = match->rule;
			}
		}
	}
	if (chosen == SIZE_MAX && full != SIZE_MAX)
		*hc_map_at(&matcher->trial->over_limit, roots[0].id) = full;
	return chosen;
}

static struct hc_total take_out(struct matcher *matcher, hc_id root)
{
	struct hc_total total = {0};

	hc_bit_clear(matcher->members, root);
	HC_PUSH(&matcher->pending, root);
	while (matcher->pending.count && !hc_cancelled()) {
		hc_id id = HC_POP(&matcher->pending);
		struct hc_edge_list list = hc_edges_from(matcher->edges, id);
		hc_total_add(&total, (struct hc_total){1, hc_heap_get(matcher->heap, id).size});
		HC_EACH(edge, &list)
			if (*edge < HC_WEAK && hc_bit_clear_shared(matcher->members, *edge))
				HC_PUSH(&matcher->pending, *edge);
	}
	return total;
}

static void judge_leak(struct matcher *matcher, const struct root *roots, size_t count)
{
	size_t rule = choose_rule(matcher, roots, count);

	if (rule == SIZE_MAX)
		return;
	struct hc_total total = take_out(matcher, roots[0].id);
	struct hc_rule_hits *hits = &matcher->trial->gate->hits[rule];
	matcher->spent[rule]++;
	hits->leaks++;
	hc_total_add(&hits->total, total);
	hc_total_add(&matcher->trial->verdict->leaks.suppressed, total);
}

static void judge_cause(struct matcher *matcher, const struct hc_cause *cause,
			const uint32_t *components)
{
	HC_FREE_VEC HC_VEC(struct root) roots = {0};

	HC_EACH(id, &cause->roots)
		HC_PUSH(&roots, {components[*id], *id});
	if (cause->is_cycle)
		HC_SORT(&roots, hc_compare_u32);
	for (size_t first = 0, end = 0; first < roots.count && !hc_cancelled(); first = end) {
		while (end < roots.count &&
		       roots.items[end].component == roots.items[first].component)
			end++;
		judge_leak(matcher, roots.items + first, end - first);
	}
}

bool hc_trial_suppress(struct hc_trial *trial, uint64_t *members)
{
	struct hc_analysis *analysis = trial->analysis;
	HC_AUTO(hc_causes) *causes = hc_causes_find(analysis, members);

	if (!causes || !causes->list.count)
		return causes;
	const struct hc_naming *naming = hc_analysis_types_of(analysis, members);
	HC_AUTO(hc_edges) *edges = naming ? hc_owning_edges_among(naming, members) : NULL;
	HC_FREE_TABLE uint32_t *components = edges ? hc_components(edges, members) : NULL;
	if (!components || hc_cancelled())
		return false;

	HC_AUTO(hc_rule_matcher) *names =
		hc_rule_matcher_create(analysis, naming, &trial->gate->rules);
	struct matcher matcher = {.trial = trial,
				  .heap = analysis->heap,
				  .names = names,
				  .edges = edges,
				  .members = members,
				  .spent = hc_alloc(trial->gate->rules.count, sizeof(uint64_t))};
	HC_EACH(cause, &causes->list)
		judge_cause(&matcher, cause, components);
	free(matcher.spent);
	free(matcher.pending.items);
	return !hc_cancelled();
}
