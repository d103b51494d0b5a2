#include "cli/live.h"

#include "cli/requests.h"
#include "cli/switches.h"

#include <heapcore/capture/notes.h>
#include <heapcore/commands/check.h>
#include <heapcore/output/status.h>
#include <heapcore/record/preload.h>

#include <unistd.h>

enum {
	MOST_TRIES = 50,
	RETRY_MICROSECONDS = 20000
};
// A process is not paused for another try once its pauses add up to this many seconds.
#define LONGEST_PAUSES 5.0

static char *name_of(const struct hc_capture *capture)
{
	return hc_format("%s (process %d)", capture->program, capture->pid);
}

// `binaries` must outlive the analysis, as must the capture.
static struct hc_error *analyze(struct hc_capture *capture, struct hc_binary_options *binaries,
				struct hc_analysis **out)
{
	HC_FREE char *name = name_of(capture);
	int fd = capture->fd;

	capture->fd = -1;
	if (!binaries->sysroot && !binaries->none && capture->root && !access(capture->root, X_OK))
		binaries->sysroot = capture->root;
	struct hc_error *error = hc_analysis_open_fd(fd, name, binaries, out);
	return error ? error : hc_analysis_index(*out);
}

static void note_pause(struct hc_caveats *caveats, const struct hc_capture *capture, unsigned tries,
		       double pauses)
{
	HC_FREE char *retries = tries > 1 ? hc_format(", over %u tries", tries) : NULL;

	hc_caveats_note(caveats, "the process was paused for %.1f ms to copy %s and %u thread%s%s",
			pauses * 1000, hc_human_size(capture->bytes).text, capture->threads,
			hc_plural(capture->threads), retries ? retries : "");
}

static char *join_names(const struct hc_names *names)
{
	struct hc_text text = {0};

	HC_EACH(name, &names->list)
		hc_text_printf(&text, "%s%s", text.length ? ", " : "", *name);
	return hc_text_take(&text);
}

static void note_calls(struct hc_caveats *caveats, const struct hc_disturbed_calls *calls)
{
	HC_FREE char *cut_short = join_names(&calls->cut_short);
	HC_FREE char *prolonged = join_names(&calls->prolonged);

	if (calls->cut_short.list.count)
		hc_caveats_note(caveats,
				"tracing ended a call early, with EINTR or a short count, and it "
				"could not be resumed: %s",
				cut_short);
	if (calls->prolonged.list.count)
		hc_caveats_note(caveats, "tracing made the timeout of a call begin anew: %s",
				prolonged);
}

// True damage is still there at the next try, while an update that was caught midway is not.
static bool needs_another_try(const struct hc_heap *heap, bool *was_damaged)
{
	bool is_newly_damaged = heap->damage.count && !*was_damaged;

	*was_damaged = heap->damage.count;
	return heap->in_flux || is_newly_damaged;
}

static void run_on_pid(const struct hc_options *options, struct hc_session *session)
{
	struct hc_binary_options binaries;
	struct hc_capture capture = {.fd = -1};
	struct hc_error *error = NULL;
	struct hc_caveats calls = {0}; // of every try
	bool was_damaged = false;
	unsigned tries = 0;
	double pauses = 0;

	do {
		usleep(tries++ ? RETRY_MICROSECONDS : 0);
		hc_analysis_destroy(HC_TAKE(session->analysis));
		hc_capture_deinit(&capture);
		binaries = options->settings.binaries;
		error = hc_capture_process((pid_t)options->pid, options->save_core,
					   options->longest_pause, &capture);
		note_calls(&calls, &capture.calls);
		if (!error)
			error = analyze(&capture, &binaries, &session->analysis);
		pauses += capture.pause;
	} while (!error && needs_another_try(session->analysis->heap, &was_damaged) &&
		 tries < MOST_TRIES && pauses < HC_MIN(LONGEST_PAUSES, options->longest_pause));

	if (error) {
		HC_EACH(note, &calls.notes.list)
			hc_status_say(NULL, "%s", *note);
		hc_session_fail(session, error);
	} else {
		note_pause(&session->analysis->caveats, &capture, tries, pauses);
		HC_EACH(note, &calls.notes.list)
			hc_caveats_note(&session->analysis->caveats, "%s", *note);
		hc_run_requests(options, session);
	}
	hc_caveats_deinit(&calls);
	hc_session_deinit(session);
	hc_capture_deinit(&capture);
}

static void add_caveats(struct hc_analysis *analysis, const struct hc_ending *ending,
			bool is_checked)
{
	HC_FREE char *failure = hc_ending_describe_failure(ending);
	const char *program = ending->capture.program;
	uint64_t registers[HC_MAX_REGISTERS];
	uint32_t tid;

	hc_ending_add_caveats(ending, &analysis->caveats);
	note_calls(&analysis->caveats, &ending->capture.calls);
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
	HC_FREE char *name = name_of(&ending->capture);

	if (ending->is_child)
		binaries.executable = NULL;
	if (!ending->failure)
		ending->failure = analyze(&ending->capture, &binaries, &session.analysis);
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
	__attribute__((cleanup(hc_switches_deinit))) struct hc_switches switches =
		hc_switches_set(environment ? environment : environ, !options->keeps_environment);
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
	else if (options->pid)
		run_on_pid(options, whole);
	else
		run_on_program(options, whole);
}
