#include "cli/visit.h"

#include "cli/requests.h"

#include <heapcore/output/status.h>

#include <unistd.h>

enum {
	MOST_TRIES = 50,
	RETRY_MICROSECONDS = 20000
};
// A process is not paused for another try once its pauses add up to this many seconds.
#define LONGEST_PAUSES 5.0

char *hc_capture_name(const struct hc_capture *capture)
{
	return hc_format("%s (process %d)", capture->program, capture->pid);
}

struct hc_error *hc_analyze_capture(struct hc_capture *capture, struct hc_binary_options *binaries,
				    struct hc_analysis **out)
{
	HC_FREE char *name = hc_capture_name(capture);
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

void hc_note_disturbed_calls(struct hc_caveats *caveats, const struct hc_disturbed_calls *calls)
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

struct hc_error *hc_visit_take(const struct hc_options *options, struct hc_visit **out)
{
	HC_AUTO(hc_visit) *visit = HC_NEW(struct hc_visit);
	struct hc_error *error = NULL;
	struct hc_caveats calls = {0}; // of every try
	bool was_damaged = false;
	unsigned tries = 0;
	double pauses = 0;

	visit->capture.fd = -1;
	do {
		usleep(tries++ ? RETRY_MICROSECONDS : 0);
		hc_analysis_destroy(HC_TAKE(visit->analysis));
		hc_capture_deinit(&visit->capture);
		visit->binaries = options->settings.binaries;
		error = hc_capture_process((pid_t)options->pid, options->save_core,
					   options->longest_pause, &visit->capture);
		hc_note_disturbed_calls(&calls, &visit->capture.calls);
		if (!error)
			error = hc_analyze_capture(&visit->capture, &visit->binaries,
						   &visit->analysis);
		pauses += visit->capture.pause;
	} while (!error && needs_another_try(visit->analysis->heap, &was_damaged) &&
		 tries < MOST_TRIES && pauses < HC_MIN(LONGEST_PAUSES, options->longest_pause));

	if (error) {
		HC_EACH(note, &calls.notes.list)
			hc_status_say(NULL, "%s", *note);
	} else {
		note_pause(&visit->analysis->caveats, &visit->capture, tries, pauses);
		HC_EACH(note, &calls.notes.list)
			hc_caveats_note(&visit->analysis->caveats, "%s", *note);
		*out = HC_TAKE(visit);
	}
	hc_caveats_deinit(&calls);
	return error;
}

void hc_visit_answer(struct hc_visit *visit, const struct hc_options *options,
		     struct hc_session *session)
{
	session->analysis = visit->analysis;
	hc_run_requests(options, session);
	session->analysis = NULL;
}

void hc_visit_destroy(struct hc_visit *visit)
{
	if (!visit)
		return;
	hc_analysis_destroy(visit->analysis);
	hc_capture_deinit(&visit->capture);
	free(visit);
}
