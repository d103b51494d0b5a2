// Holds each leak against the suppressions.
//
// Of the rules that match a leak, the closest takes it, and of equally close ones the first. Else
// a broad rule could spend its max= on leaks that have a rule of their own.
#include "analysis/gate_steps.h"
#include "analysis/owning.h"

#include <heapcore/graph/components.h>
#include <heapcore/util/work.h>

enum closeness {
	NO_MATCH,
	BY_WILDCARD,
	BY_SURROUNDINGS, // a module, or any frame
	BY_NAME,	 // the type, or the function that allocated it
};

// The blocks at the top of one leak share a component.
struct root {
	uint32_t component;
	hc_id id;
};

struct matcher {
	struct hc_trial *trial;
	const struct hc_heap *heap;
	const struct hc_types *types;
	const struct hc_sites *sites;
	const struct hc_edges *edges;
	uint64_t *members;
	uint64_t *spent; // for each rule, in this process
	// Blocks with the same names share a row, which has a closeness for each rule.
	struct hc_map row_at;
	HC_VEC(uint8_t) rows;
	hc_u32s pending;
};

static bool matches(const struct hc_rule *rule, const char *name)
{
	return name && hc_rule_matches_name(rule, name);
}

static bool matches_frame(const struct hc_site_frame *frame, const void *rule)
{
	return matches(rule, frame->function) || matches(rule, frame->file) ||
	       matches(rule, frame->module);
}

static enum closeness closeness_of(const struct matcher *matcher, const struct hc_rule *rule,
				   hc_id id, const struct hc_module *module)
{
	const struct hc_type *type = hc_types_of(matcher->types, id);
	const struct hc_site *site = hc_sites_of(matcher->sites, id);

	if (matches(rule, ""))
		return BY_WILDCARD;
	if ((type->source >= HC_SOURCE_GUESS && matches(rule, type->name)) ||
	    (site && matches(rule, site->name)))
		return BY_NAME;
	if ((module && (matches(rule, module->path) || matches(rule, module->name))) ||
	    (site && hc_sites_any_frame(matcher->sites, id, matches_frame, rule)))
		return BY_SURROUNDINGS;
	return NO_MATCH;
}

static const uint8_t *row_of(struct matcher *matcher, const struct hc_allocation *block)
{
	const hc_rules *rules = &matcher->trial->gate->rules;
	const struct hc_module *module = hc_core_module(
		matcher->trial->analysis->core, hc_allocation_word(matcher->heap, block, 0));
	uint64_t key =
		hc_hash_mix(hc_hash_mix(1, matcher->types->labels[block->id]), (uintptr_t)module);
	uint64_t *end =
		hc_map_at(&matcher->row_at,
			  hc_hash_mix(key, (uintptr_t)hc_sites_of(matcher->sites, block->id)));

	if (!*end) {
		HC_EACH(rule, rules)
			HC_PUSH(&matcher->rows, closeness_of(matcher, rule, block->id, module));
		*end = matcher->rows.count;
	}
	return matcher->rows.items + *end - rules->count;
}

// SIZE_MAX where no rule with room matches.
static size_t choose_rule(struct matcher *matcher, const struct root *roots, size_t count)
{
	const hc_rules *rules = &matcher->trial->gate->rules;
	size_t chosen = SIZE_MAX, full = SIZE_MAX;
	uint8_t closest = NO_MATCH;

	for (size_t i = 0; i < count; i++) {
		struct hc_allocation block = hc_heap_get(matcher->heap, roots[i].id);
		const uint8_t *row = row_of(matcher, &block);
		for (size_t rule = 0; rule < rules->count; rule++) {
			if (!row[rule] || !hc_rule_matches_size(&rules->items[rule], block.size))
				continue;
			if (matcher->spent[rule] >= rules->items[rule].most) {
				full = rule;
			} else if (row[rule] > closest || (row[rule] == closest && rule < chosen)) {
				closest = row[rule];
				chosen = rule;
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
	const struct hc_types *types = hc_analysis_naming(analysis)->types;
	HC_AUTO(hc_edges) *edges = hc_owning_edges(types, members);
	HC_FREE uint32_t *components = edges ? hc_components(edges, members) : NULL;
	if (!components || hc_cancelled())
		return false;

	struct matcher matcher = {.trial = trial,
				  .heap = analysis->heap,
				  .types = types,
				  .sites = hc_analysis_sites(analysis),
				  .edges = edges,
				  .members = members,
				  .spent = hc_alloc(trial->gate->rules.count, sizeof(uint64_t))};
	HC_EACH(cause, &causes->list)
		judge_cause(&matcher, cause, components);
	free(matcher.spent);
	free(matcher.rows.items);
	free(matcher.pending.items);
	hc_map_deinit(&matcher.row_at);
	return !hc_cancelled();
}
