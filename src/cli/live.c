// Runs the requests on a running process, or on each process of a run as it ends.
#include "cli/batch.h"

#include <heapcore/capture/notes.h>
#include <heapcore/commands/check.h>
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
	bool was_damaged = false;
	unsigned tries = 0;
	double pauses = 0;

	do {
		usleep(tries++ ? RETRY_MICROSECONDS : 0);
		hc_analysis_destroy(HC_TAKE(session->analysis));
		hc_capture_deinit(&capture);
		binaries = options->settings.binaries;
		error = hc_capture_process((pid_t)options->pid, options->save_core, &capture);
		if (!error)
			error = analyze(&capture, &binaries, &session->analysis);
		pauses += capture.pause;
	} while (!error && needs_another_try(session->analysis->heap, &was_damaged) &&
		 tries < MOST_TRIES && pauses < LONGEST_PAUSES);

	if (error) {
		hc_session_fail(session, error);
	} else {
		note_pause(&session->analysis->caveats, &capture, tries, pauses);
		hc_run_requests(options, session);
	}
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
				    struct hc_ending *ending)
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
	struct hc_run_options run_options = {.command = options->program,
					     .environment = environment,
					     .save_path = options->save_core,
					     .children = options->children};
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
		whole->status =
			hc_status_worse(whole->status, run_on_ending(options, each, &ending));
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
