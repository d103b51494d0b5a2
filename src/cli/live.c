#include "cli/live.h"

#include "cli/attached.h"
#include "cli/requests.h"
#include "cli/switches.h"
#include "cli/visit.h"
#include "cli/watch.h"

#include <heapcore/capture/notes.h>
#include <heapcore/commands/check.h>
#include <heapcore/record/preload.h>

#include <unistd.h>

static void run_on_pid(const struct hc_options *options, struct hc_session *session)
{
	HC_AUTO(hc_visit) *visit = NULL;
	struct hc_error *error = hc_visit_take(options, &visit);

	if (error)
		hc_session_fail(session, error);
	else
		hc_visit_answer(visit, options, session);
}

static void add_caveats(struct hc_analysis *analysis, const struct hc_ending *ending,
			bool is_checked)
{
	HC_FREE char *failure = hc_ending_describe_failure(ending);
	const char *program = ending->capture.program;
	uint64_t registers[HC_MAX_REGISTERS];
	uint32_t tid;

	hc_ending_add_caveats(ending, &analysis->caveats);
	hc_note_disturbed_calls(&analysis->caveats, &ending->capture.calls);
	if (failure && !is_checked)
		hc_caveats_note(&analysis->caveats, "%s %s", program, failure);
	if (!hc_capture_at_exit(analysis->core, &tid))
		return;
	if (analysis->heap->in_flux)
		hc_caveats_note(
			&analysis->caveats,
			"threads were still allocating as %s exited; have it join them first",
			program);
	if (!hc_capture_exit_caller(analysis->core, registers))
		hc_caveats_note(&analysis->caveats, "the frames of exit() could not be unwound, so "
						    "they count as roots and may hide a leak");
}

static enum hc_status run_on_ending(const struct hc_options *options, struct hc_session session,
				    struct hc_ending *ending, const struct hc_switches *switches)
{
	struct hc_binary_options binaries = options->settings.binaries;
	HC_FREE char *name = hc_capture_name(&ending->capture);

	if (ending->is_child)
		binaries.executable = NULL;
	if (!ending->failure)
		ending->failure =
			hc_analyze_capture(&ending->capture, &binaries, &session.analysis);
	if (ending->failure) {
		hc_analysis_destroy(HC_TAKE(session.analysis));
	} else {
		add_caveats(session.analysis, ending, session.gate);
		if (!ending->is_child)
			hc_switches_add_note(switches, session.analysis->core,
					     &session.analysis->caveats);
	}
	session.core_path = name;
	session.ending = ending;
	hc_run_requests(options, &session);
	hc_session_deinit(&session);
	return session.status;
}

static void run_on_program(const struct hc_options *options, struct hc_session *whole)
{
	HC_FREE char **environment = NULL;
	struct hc_error *error =
		options->record ? hc_record_environment(environ, &environment) : NULL;
	__attribute__((cleanup(hc_switches_deinit))) struct hc_switches switches = hc_switches_set(
		environment ? environment : environ, !options->keeps_environment, options->record);
	struct hc_run_options run_options = {.command = options->program,
					     .environment =
						     (char *const *)switches.environment.items,
					     .save_path = options->save_core,
					     .children = options->children,
					     .longest_pause = options->longest_pause};
	HC_AUTO(hc_run) *run = NULL;

	if (!error)
		error = hc_run_start(&run_options, &run);
	if (error) {
		hc_session_fail(whole, error);
		return;
	}
	struct hc_session each = *whole;
	each.names_core = options->children;
	for (struct hc_ending ending; hc_run_next(run, &ending); hc_ending_deinit(&ending))
		whole->status = hc_status_worse(whole->status,
						run_on_ending(options, each, &ending, &switches));
	hc_run_sum(whole);
}

void hc_run_on_process(const struct hc_options *options, struct hc_session *whole)
{
	struct hc_error *error =
		options->save_core ? hc_check_core_path(&options->settings, options->save_core)
				   : NULL;

	if (error)
		hc_session_fail(whole, error);
	else if (options->every > 0)
		hc_run_watch(options, whole);
	else if (options->pid && options->record)
		hc_run_attached(options, whole);
	else if (options->pid)
		run_on_pid(options, whole);
	else
		run_on_program(options, whole);
}
