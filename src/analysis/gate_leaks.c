// Takes from the leaked set what the policy accepts, and gives the causes of the rest.
#include "analysis/gate_steps.h"

#include <heapcore/analysis/blind_spots.h>
#include <heapcore/analysis/reach.h>

#include <inttypes.h>

// A class of the program's own says which leak is meant; "std::string" does not.
static bool has_own_type(const struct hc_cause *cause)
{
	return cause->type && cause->type->confidence == HC_SURE_TYPE &&
	       cause->type->source >= HC_FROM_VTABLE &&
	       !hc_starts_with(cause->type->name, "std::") &&
	       !hc_starts_with(cause->type->name, "alloc::");
}

static void add_sizes(const struct hc_heap *heap, const struct hc_cause *cause,
		      struct hc_text *rule)
{
	uint64_t smallest = cause->size ? cause->size : UINT64_MAX, largest = cause->size;

	for (size_t i = 0; !cause->size && i < cause->roots.count; i++) {
		uint64_t size = hc_heap_get(heap, cause->roots.items[i]).size;
		smallest = HC_MIN(smallest, size);
		largest = HC_MAX(largest, size);
	}
	hc_text_printf(rule, " size=%" PRIu64, smallest);
	if (largest > smallest)
		hc_text_printf(rule, "-%" PRIu64, largest);
}

static const struct hc_rule *exceeded_rule(const struct hc_trial *trial,
					   const struct hc_cause *cause)
{
	HC_EACH(root, &cause->roots) {
		const uint64_t *index = hc_map_find(&trial->over_limit, *root);
		if (index)
			return &trial->gate->rules.items[*index];
	}
	return NULL;
}

// Any rule but one for a class could match other leaks too, so it is narrowed by size and count.
static char *ready_rule(const struct hc_trial *trial, const struct hc_cause *cause)
{
	bool by_type = has_own_type(cause);
	const char *name = by_type ? cause->type->name : cause->site ? cause->site->name : NULL;
	HC_FREE char *pattern = name ? hc_rule_pattern_for(name) : hc_strdup("*");
	struct hc_text rule = {0};

	hc_text_printf(&rule, "leak:%s", pattern);
	if (!by_type)
		add_sizes(trial->analysis->heap, cause, &rule);
	if (!by_type || exceeded_rule(trial, cause))
		hc_text_printf(&rule, " max=%" PRIu64, cause->instances);
	return hc_text_take(&rule);
}

void hc_trial_illustrate(const struct hc_trial *trial, const struct hc_cause *cause,
			 struct hc_reason *reason)
{
	reason->rule = ready_rule(trial, cause);
	reason->example = hc_heap_get(trial->analysis->heap, cause->example).address;
	reason->contents = cause->sample ? hc_format("holds %s", cause->sample) : NULL;
}

static void add_cause(const struct hc_trial *trial, const struct hc_cause *cause)
{
	const struct hc_rule *exceeded = exceeded_rule(trial, cause);
	HC_AUTO_TEXT message = {0};

	hc_text_printf(&message, "%s in %s x %s%s", hc_human_size(cause->total.bytes).text,
		       hc_grouped(cause->instances).text, cause->is_cycle ? "cycle " : "",
		       cause->is_cycle ? cause->cycle : cause->name);
	if (cause->total.count > cause->instances)
		hc_text_printf(&message, " (%s allocations)", hc_grouped(cause->total.count).text);
	if (cause->site) {
		hc_text_add(&message, ", allocated in ");
		hc_sites_describe(hc_analysis_sites(trial->analysis), cause->site, &message);
	}
	if (cause->doubt)
		hc_text_printf(&message, "; doubtful: %s", cause->doubt);
	if (exceeded)
		hc_text_printf(&message, "; beyond the max=%" PRIu64 " of %s", exceeded->most,
			       exceeded->place);
	hc_trial_illustrate(trial, cause,
			    hc_verdict_add(trial->verdict, HC_REASON_LEAK, "%s", message.chars));
}

bool hc_trial_leaks_fail(const struct hc_trial *trial)
{
	if (trial->verdict->leaks.counted.bytes <= trial->gate->policy.max_leaked)
		return false;
	const char *risk = hc_analysis_false_leak_risk(trial->analysis);
	HC_EACH(reason, &trial->verdict->reasons)
		if (risk && !strcmp(reason->message, risk))
			return false;
	if (risk)
		hc_verdict_add(trial->verdict, HC_REASON_GAP, "%s", risk);
	hc_note_kernel_pointers(trial->analysis);
	return !risk;
}

static bool add_causes(const struct hc_trial *trial, const uint64_t *members)
{
	HC_AUTO(hc_causes) *causes = hc_causes_find(trial->analysis, members);

	if (!causes)
		return false;
	HC_EACH(cause, &causes->list)
		add_cause(trial, cause);
	return true;
}

static uint64_t *find_suspects(const struct hc_trial *trial)
{
	struct hc_analysis *analysis = trial->analysis;
	const struct hc_doubts *doubts = hc_analysis_doubts(analysis);
	size_t count = analysis->heap->count;
	uint64_t *suspects = hc_bitmap_copy(hc_analysis_leaked(analysis), count);

	if (trial->gate->policy.strict) {
		hc_bitmap_unite(suspects, doubts->anchored, count);
	} else {
		hc_bitmap_subtract(suspects, doubts->leaked, count);
		trial->verdict->leaks.doubtful = hc_heap_total(analysis->heap, doubts->leaked);
		trial->verdict->leaks.doubtful_anchored =
			hc_heap_total(analysis->heap, doubts->anchored);
	}
	return suspects;
}

bool hc_trial_judge_leaks(struct hc_trial *trial)
{
	const struct hc_heap *heap = trial->analysis->heap;
	struct hc_leak_totals *totals = &trial->verdict->leaks;
	HC_FREE uint64_t *suspects = find_suspects(trial);

	trial->gate->saw_stacks |= trial->analysis->record != NULL;
	if (trial->gate->rules.count && !hc_trial_suppress(trial, suspects))
		return false;
	// A snapshot does not say what was doubtful, so anchored suspects always count.
	HC_FREE uint64_t *compared = hc_bitmap_create(heap->count);
	if (trial->gate->baseline) {
		hc_bitmap_unite(compared, suspects, heap->count);
		hc_bitmap_subtract(compared, hc_analysis_anchored(trial->analysis), heap->count);
		hc_bitmap_subtract(suspects, compared, heap->count);
	}
	totals->counted = hc_heap_total(heap, suspects);
	if (trial->gate->baseline && !hc_trial_compare(trial, compared))
		return false;
	return !hc_trial_leaks_fail(trial) || add_causes(trial, suspects);
}
