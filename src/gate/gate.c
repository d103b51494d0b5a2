#include "gate/trial.h"

#include <heapcore/analysis/corruption.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/util/work.h>

#include <inttypes.h>

enum {
	MOST_PROGRAMS_NAMED = 3,
	MOST_DAMAGE_TOLD = 10
};

const char *hc_reason_kind_name(enum hc_reason_kind kind)
{
	static const char *const names[] = {"program", "corruption", "leak", "growth", "gap"};

	return names[kind];
}

const char *hc_outcome_name(enum hc_outcome outcome)
{
	static const char *const names[] = {"clean", "unknown", "failed"};

	return names[outcome];
}

struct hc_error *hc_gate_create(const struct hc_policy *policy, struct hc_gate **out)
{
	HC_AUTO(hc_gate) *gate = HC_NEW(struct hc_gate);
	struct hc_error *error = NULL;

	gate->policy = *policy;
	HC_EACH(path, &policy->suppressions)
		if (!error)
			error = hc_rules_read(*path, &gate->rules);
	if (!error && policy->baseline)
		error = hc_snapshot_load(policy->baseline, policy->binaries, &gate->baseline);
	if (error)
		return error;
	if (gate->baseline)
		HC_PUSH(&gate->earlier, gate->baseline);
	gate->hits = hc_alloc(gate->rules.count + 1, sizeof(*gate->hits));
	*out = HC_TAKE(gate);
	return NULL;
}

static void verdict_deinit(struct hc_verdict *verdict)
{
	HC_EACH(reason, &verdict->reasons) {
		free(reason->message);
		free(reason->contents);
		free(reason->rule);
	}
	free(verdict->reasons.items);
	free(verdict->name);
	free(verdict->program);
	free(verdict->error);
	hc_names_deinit(&verdict->notes);
}

void hc_gate_reset(struct hc_gate *gate)
{
	while (gate->verdicts.count)
		verdict_deinit(&HC_POP(&gate->verdicts));
	if (gate->hits)
		memset(gate->hits, 0, gate->rules.count * sizeof(*gate->hits));
	gate->saw_stacks = gate->ran_program = false;
}

void hc_gate_destroy(struct hc_gate *gate)
{
	if (!gate)
		return;
	hc_gate_reset(gate);
	hc_rules_deinit(&gate->rules);
	hc_snapshot_destroy(gate->baseline);
	free(gate->earlier.items);
	free(gate->verdicts.items);
	free(gate->hits);
	free(gate);
}

void hc_ending_add_caveats(const struct hc_ending *ending, struct hc_caveats *caveats)
{
	size_t programs = ending->unchecked_programs.list.count;
	HC_AUTO_TEXT names = {0};

	for (size_t i = 0; i < HC_MIN(programs, MOST_PROGRAMS_NAMED); i++)
		hc_text_printf(&names, "%s%s", i ? ", " : "",
			       ending->unchecked_programs.list.items[i]);
	if (programs)
		hc_caveats_gap(caveats,
			       "%s started other programs (%s%s), which were not looked at; add "
			       "--children, or run the one that matters directly",
			       ending->capture.program, names.chars,
			       programs > MOST_PROGRAMS_NAMED ? " and more" : "");
	else if (ending->unchecked_forks)
		hc_caveats_note(caveats, "%s forked %u time%s; --children looks at the copies too",
				ending->capture.program, ending->unchecked_forks,
				hc_plural(ending->unchecked_forks));
	if (ending->outlived)
		hc_caveats_note(
			caveats,
			"%s was still running after the program, and was captured as it was",
			ending->capture.program);
}

char *hc_ending_describe_failure(const struct hc_ending *ending)
{
	const char *name = ending->signal ? sigabbrev_np(ending->signal) : NULL;

	if (name)
		return hc_format("died of SIG%s", name);
	if (ending->signal)
		return hc_format("died of signal %d", ending->signal);
	return ending->exit_status ? hc_format("exited with status %d", ending->exit_status) : NULL;
}

// A child may fail on purpose; what that means is for the program to say.
static void judge_program(const struct hc_trial *trial, const struct hc_ending *ending)
{
	HC_FREE char *failure = hc_ending_describe_failure(ending);

	if (ending->is_child)
		return;
	trial->gate->ran_program = true;
	trial->gate->exit_status = ending->exit_status;
	trial->gate->signal = ending->signal;
	if (failure)
		hc_verdict_add(trial->verdict, HC_REASON_PROGRAM, "%s %s", ending->capture.program,
			       failure);
}

// Whatever damage a gap could explain is no finding in the first place.
static bool judge_damage(const struct hc_trial *trial)
{
	const hc_findings *findings = hc_analysis_findings(trial->analysis);

	if (!findings)
		return false;
	for (size_t i = 0; i < HC_MIN(findings->count, MOST_DAMAGE_TOLD); i++) {
		const struct hc_damage *damage = &findings->items[i];
		HC_AUTO_TEXT message = {0};
		hc_text_add(&message, hc_damage_kind_name(damage->kind));
		if (hc_range_size(damage->bytes))
			hc_text_printf(&message, " at %" PRIx64, damage->bytes.start);
		else
			hc_text_add(&message, ", of which the process died");
		if (damage->culprit)
			hc_text_printf(&message, ", through the allocation at %" PRIx64,
				       damage->culprit);
		struct hc_reason *reason =
			hc_verdict_add(trial->verdict, HC_REASON_CORRUPTION, "%s", message.chars);
		reason->contents = hc_strdup(damage->message);
		reason->example = damage->culprit;
	}
	if (findings->count > MOST_DAMAGE_TOLD)
		hc_verdict_add(trial->verdict, HC_REASON_CORRUPTION, "%zu more findings",
			       findings->count - MOST_DAMAGE_TOLD);
	return true;
}

static bool judge_heap(struct hc_trial *trial, const struct hc_ending *ending)
{
	struct hc_analysis *analysis = trial->analysis;
	const uint64_t *leaked = hc_analysis_doubts(analysis) ? hc_analysis_leaked(analysis) : NULL;
	size_t harmless_gaps = ending && ending->unchecked_programs.list.count;

	if (!leaked || !judge_damage(trial))
		return false;
	trial->verdict->leaks.all = hc_heap_total(analysis->heap, leaked);
	HC_EACH(layer, &analysis->heap->hidden_leaks.list)
		hc_verdict_add(trial->verdict, HC_REASON_GAP, "%s", *layer);
	if (analysis->caveats.gaps.list.count <= harmless_gaps)
		return hc_trial_judge_leaks(trial);
	if (trial->verdict->leaks.all.count)
		hc_caveats_note(&analysis->caveats,
				"%s look leaked, but what the core lacks may hold them",
				hc_human_size(trial->verdict->leaks.all.bytes).text);
	return true;
}

static void add_caveats(struct hc_verdict *verdict, const struct hc_caveats *caveats)
{
	HC_EACH(gap, &caveats->gaps.list)
		hc_verdict_add(verdict, HC_REASON_GAP, "%s", *gap);
	HC_EACH(note, &caveats->notes.list)
		hc_names_add(&verdict->notes, *note);
}

static void add_lack_of_core(struct hc_verdict *verdict, const struct hc_ending *ending)
{
	struct hc_caveats caveats = {0};

	hc_caveats_gap(&caveats, "no core could be taken: %s", ending->failure->message);
	hc_ending_add_caveats(ending, &caveats);
	add_caveats(verdict, &caveats);
	hc_caveats_deinit(&caveats);
}

struct hc_error *hc_gate_judge(struct hc_gate *gate, const char *name, struct hc_analysis *analysis,
			       const struct hc_ending *ending)
{
	struct hc_verdict verdict = {.name = hc_strdup(name)};
	struct hc_trial trial = {.gate = gate, .analysis = analysis, .verdict = &verdict};

	verdict.program = ending ? hc_strdup(ending->capture.program) : NULL;
	if (ending)
		judge_program(&trial, ending);
	bool is_judged = !analysis || judge_heap(&trial, ending);
	hc_map_deinit(&trial.over_limit);
	if (!is_judged || hc_cancelled()) {
		verdict_deinit(&verdict);
		return hc_error_cancelled();
	}
	if (analysis)
		add_caveats(&verdict, &analysis->caveats);
	else if (ending)
		add_lack_of_core(&verdict, ending);
	HC_PUSH(&gate->verdicts, verdict);
	return NULL;
}

void hc_gate_add_error(struct hc_gate *gate, const char *name, const struct hc_error *error)
{
	HC_PUSH(&gate->verdicts, {.name = hc_strdup(name),
				  .error = hc_strdup(error->message),
				  .outcome = HC_OUTCOME_UNKNOWN});
}

enum hc_outcome hc_gate_outcome(const struct hc_gate *gate)
{
	enum hc_outcome outcome = HC_OUTCOME_CLEAN;

	HC_EACH(verdict, &gate->verdicts)
		outcome = HC_MAX(outcome, verdict->outcome);
	return outcome;
}

struct hc_leak_totals hc_gate_totals(const struct hc_gate *gate)
{
	struct hc_leak_totals sum = {0};

	HC_EACH(verdict, &gate->verdicts) {
		hc_total_add(&sum.all, verdict->leaks.all);
		hc_total_add(&sum.doubtful, verdict->leaks.doubtful);
		hc_total_add(&sum.suppressed, verdict->leaks.suppressed);
		hc_total_add(&sum.in_baseline, verdict->leaks.in_baseline);
		hc_total_add(&sum.doubtful_anchored, verdict->leaks.doubtful_anchored);
		hc_total_add(&sum.counted, verdict->leaks.counted);
	}
	return sum;
}
