#include <heapcore/commands/check.h>

#include "commands/check_report.h"

struct hc_error *hc_check_open_gate(const struct hc_settings *settings, struct hc_gate **out)
{
	struct hc_policy policy = {.suppressions = settings->suppressions,
				   .baseline = settings->baseline,
				   .binaries = &settings->binaries,
				   .max_leaked = settings->max_leaked,
				   .max_growth = settings->max_growth,
				   .has_max_growth = settings->has_max_growth,
				   .strict = settings->strict};
	struct hc_error *error =
		settings->junit ? hc_check_output_path(settings, settings->junit) : NULL;

	return error ? error : hc_gate_create(&policy, out);
}

static bool has_process(const struct hc_session *session)
{
	return session->core_path || session->analysis;
}

static void collect_into(struct hc_gate *gate, struct hc_session *session)
{
	const char *name = session->analysis ? session->analysis->core->path : session->core_path;
	HC_AUTO(hc_error) *error = NULL;

	if (!session->analysis && !session->ending)
		error = hc_analysis_open(name, &session->settings->binaries, &session->analysis);
	if (!error && session->analysis)
		error = hc_analysis_index(session->analysis);
	if (!error)
		error = hc_gate_judge(gate, name, session->analysis, session->ending);
	if (error)
		hc_gate_add_error(gate, name, error);
}

void hc_check_collect(struct hc_session *session)
{
	collect_into(session->gate, session);
}

// The session warns only of its own core, which a sum does not have, and not of the verdict's gaps.
static void adopt_caveats(struct hc_session *session, const struct hc_gate *gate)
{
	const struct hc_caveats *told =
		session->analysis ? &session->analysis->caveats : &(struct hc_caveats){0};
	uint32_t index;

	HC_EACH(verdict, &gate->verdicts) {
		HC_FREE char *prefix =
			gate->verdicts.count > 1 ? hc_format("%s: ", verdict->name) : hc_strdup("");
		HC_EACH(reason, &verdict->reasons)
			if (reason->kind == HC_REASON_GAP &&
			    !hc_names_find(&told->gaps, reason->message, &index))
				hc_caveats_gap(&session->own_caveats, "%s%s", prefix,
					       reason->message);
		HC_EACH(note, &verdict->notes.list)
			if (!hc_names_find(&told->notes, *note, &index))
				hc_caveats_note(&session->own_caveats, "%s%s", prefix, *note);
	}
}

static struct hc_error *unread_cores(const struct hc_gate *gate)
{
	const char *first = NULL;
	size_t count = 0;

	HC_EACH(verdict, &gate->verdicts)
		if (verdict->error && !count++)
			first = verdict->error;
	if (count > 1)
		return hc_error_new("%s (and %zu more could not be checked)", first, count - 1);
	return first ? hc_error_new("%s", first) : NULL;
}

static struct hc_error *report(struct hc_session *session, const struct hc_gate *gate)
{
	const struct hc_settings *settings = session->settings;

	adopt_caveats(session, gate);
	if (settings->json)
		hc_check_write_json(session, gate);
	else if (gate->verdicts.count > 1 || !gate->verdicts.items[0].error)
		hc_check_write_text(session, gate);
	if (hc_gate_outcome(gate) == HC_OUTCOME_FAILED)
		session->status = hc_status_worse(session->status, HC_CHECK_FAILED);
	struct hc_error *error = settings->junit ? hc_check_write_junit(settings, gate) : NULL;
	return error ? error : unread_cores(gate);
}

static struct hc_error *run_check(struct hc_session *session, struct hc_args args)
{
	HC_AUTO(hc_gate) *own = NULL;

	if (args.count)
		return hc_usage_error(&hc_command_check, "it takes its policy from options");
	struct hc_error *error = session->gate ? NULL : hc_check_open_gate(session->settings, &own);
	if (error)
		return error;
	struct hc_gate *gate = session->gate ? session->gate : own;
	if (has_process(session))
		collect_into(gate, session);
	error = gate->verdicts.count ? report(session, gate) : hc_error_new("there is no core");
	hc_gate_reset(gate);
	return error;
}

const struct hc_command hc_command_check = {
	.name = "check",
	.usage = "",
	.summary = "Fail on leaks, growth or corruption",
	.details =
		"The status is 0 where the heap is clean, 1 where it is not or the program under\n"
		"--run failed, and 3 where the core does not allow an answer. The policy comes\n"
		"from --suppress, --max-leaked, --baseline, --max-growth and --strict.\n"
		"Under --every, the first snapshot is the baseline.\n",
	.examples = "heapcore --check --run -- ./tests\n"
		    "heapcore --check --suppress leaks.supp --junit heap.xml core.*\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.needs_no_core = true, // it opens one itself, so that a bad one is in the report
	.uses_series = true,
	.reports_damage = true,
	.run = run_check,
};
