#include "cli/attached.h"

#include "cli/visit.h"
#include "cli/waiting.h"

#include <heapcore/capture/recording.h>
#include <heapcore/output/status.h>
#include <heapcore/record/preload.h>
#include <heapcore/util/times.h>

#include <math.h>
#include <string.h>

#define CHECK_INTERVAL 0.2 // seconds
#define OWN_PREFIX "heapcore: "

static struct hc_number human_seconds(double seconds)
{
	return hc_human_duration((uint64_t)(seconds * 1000));
}

static void announce(const struct hc_options *options, const struct hc_recording_facts *facts)
{
	if (facts->complaint)
		hc_status_say(NULL, "%s",
			      facts->complaint + (hc_starts_with(facts->complaint, OWN_PREFIX)
							  ? strlen(OWN_PREFIX)
							  : 0));
	if (options->settings.quiet)
		return;
	if (options->record_for > 0)
		hc_status_say(NULL, "recording %s (process %d) for %s; Ctrl-C answers at once",
			      facts->program, facts->pid, human_seconds(options->record_for).text);
	else
		hc_status_say(NULL, "recording %s (process %d); press Ctrl-C for the answer",
			      facts->program, facts->pid);
}

// Sets `*cut_after`, in seconds, if the user cuts the time of --for short.
static struct hc_error *wait_beside(const struct hc_options *options,
				    const struct hc_recording *recording, double *cut_after)
{
	const struct hc_recording_facts *facts = hc_recording_facts(recording);
	struct hc_waiting waiting = hc_waiting_begin(facts->pid);
	double start = hc_clock();
	double end = options->record_for > 0 ? start + options->record_for : INFINITY;
	enum hc_wait_end how = HC_WAIT_IS_OVER;
	struct hc_error *error = NULL;

	announce(options, facts);
	for (double next = start; !error && how == HC_WAIT_IS_OVER && next < end;) {
		next = HC_MIN(end, hc_clock() + CHECK_INTERVAL);
		how = hc_wait_until(&waiting, next);
		error = hc_recording_check(recording);
	}
	hc_waiting_end(&waiting);
	if (how == HC_WAIT_INTERRUPTED && options->record_for > 0)
		*cut_after = hc_clock() - start;
	return error;
}

static void add_notes(const struct hc_recording_facts *facts, double cut_after,
		      const struct hc_error *leftover, struct hc_caveats *caveats)
{
	if (facts->was_preloaded)
		hc_caveats_note(caveats,
				"the process has had the recorder from its start, so it keeps it, "
				"and sites cover its whole life; '/maxage' picks the newer blocks");
	else
		hc_caveats_note(caveats,
				"attaching and detaching the recorder paused it for %.1f ms",
				facts->pause * 1000);
	if (cut_after > 0)
		hc_caveats_note(caveats, "the wait was interrupted after %s",
				human_seconds(cut_after).text);
	if (leftover)
		hc_caveats_note(caveats,
				"the recording is off, but its jumps stay in the allocator's code, "
				"where they do no harm: %s",
				leftover->message);
	hc_note_disturbed_calls(caveats, &facts->calls);
}

static struct hc_error *record(const struct hc_options *options, struct hc_recording *recording,
			       struct hc_visit **visit)
{
	const struct hc_recording_facts *facts = hc_recording_facts(recording);
	struct hc_error *error = NULL;
	double cut_after = 0;

	if (!facts->was_preloaded || options->record_for > 0)
		error = wait_beside(options, recording, &cut_after);
	if (!error)
		error = hc_visit_take(options, visit);
	// The process may well end once it has been copied.
	if (!error && !(*visit)->analysis->record)
		error = hc_recording_check(recording);
	if (error)
		return error;
	HC_AUTO(hc_error) *leftover = hc_recording_end(recording);
	add_notes(facts, cut_after, leftover, &(*visit)->analysis->caveats);
	return NULL;
}

static void tell_disturbed_calls(const struct hc_recording *recording)
{
	struct hc_caveats caveats = {0};

	hc_note_disturbed_calls(&caveats, &hc_recording_facts(recording)->calls);
	HC_EACH(note, &caveats.notes.list)
		hc_status_say(NULL, "%s", *note);
	hc_caveats_deinit(&caveats);
}

void hc_run_attached(const struct hc_options *options, struct hc_session *session)
{
	HC_AUTO(hc_visit) *visit = NULL;
	struct hc_recording *recording = NULL;
	HC_FREE char *library = NULL;
	struct hc_error *error = hc_record_library(&library);

	if (!error)
		error = hc_recording_begin((struct hc_recording_options){(pid_t)options->pid,
									 library,
									 options->longest_pause},
					   &recording);
	if (!error)
		error = record(options, recording, &visit);
	if (error && recording)
		tell_disturbed_calls(recording);
	hc_recording_destroy(recording);
	if (error)
		hc_session_fail(session, error);
	else
		hc_visit_answer(visit, options, session);
}
