// Gives a verdict its reasons, each leak with a rule that would accept it.
#include "gate/trial.h"

#include <heapcore/analysis/blind_spots.h>

#include <inttypes.h>

enum {
	MOST_ORIGINS = 20 // causes, from the largest
};

struct hc_reason *hc_verdict_add(struct hc_verdict *verdict, enum hc_reason_kind kind,
				 const char *format, ...)
{
	enum hc_outcome outcome = kind == HC_REASON_GAP ? HC_OUTCOME_UNKNOWN : HC_OUTCOME_FAILED;
	va_list args;

	va_start(args, format);
	HC_PUSH(&verdict->reasons, {.kind = kind, .message = hc_vformat(format, args)});
	va_end(args);
	verdict->outcome = HC_MAX(verdict->outcome, outcome);
	return &HC_LAST(&verdict->reasons);
}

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
	const struct hc_site *site = cause->site;
	// The caller of a library is often `main`, which every stack has.
	const char *name = by_type		 ? cause->type->name
			   : !site		 ? NULL
			   : site->calls_library ? site->via
						 : site->name;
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

static void add_cause(const struct hc_trial *trial, const struct hc_cause *cause, bool with_origin)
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
	} else if (cause->likely_site) {
		hc_text_add(&message, ", by likeness probably allocated in ");
		hc_sites_describe(hc_analysis_sites(trial->analysis), cause->likely_site, &message);
	} else if (with_origin) {
		hc_text_add_origin(&message, ", ",
				   hc_analysis_origin(trial->analysis, cause->example));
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

bool hc_trial_add_causes(const struct hc_trial *trial, const uint64_t *members)
{
	HC_AUTO(hc_causes) *causes = hc_causes_find(trial->analysis, members);

	if (!causes)
		return false;
	HC_EACH(cause, &causes->list)
		add_cause(trial, cause, cause - causes->list.items < MOST_ORIGINS);
	return true;
}
