#include <heapcore/capture/recording.h>

#include "capture/recording/detours.h"
#include "capture/recording/moment.h"
#include "capture/recording/registers.h"
#include "capture/visitor.h"

#include <heapcore/util/work.h>

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FIELD(recording, name) ((recording)->attachment + offsetof(struct hcr_attachment, name))
// No file can have this path, so that nothing is loaded once heapcore is gone.
#define LIBRARY_PATH "/proc/heapcore/libheapcore-record.so"
#define SETTINGS_PREFIX "HEAPCORE_RECORD_"
#define INTERRUPTED "signals kept interrupting the borrowed thread"

// In seconds.
#define PATIENCE_TO_BEGIN 5.0
#define PATIENCE_TO_END 1.0
#define BEAT_INTERVAL 0.1

enum {
	RETRY_MICROSECONDS = 40000,
	MISSED_BEATS = 5, // after which the heapcore that began a recording counts as gone
	LONGEST_MESSAGE = 256,
	INTERNAL_CALLER = INT32_MIN, // glibc's __RTLD_DLOPEN
};

struct hc_recording {
	struct hc_recording_options options;
	struct hc_recording_facts facts;
	struct hc_text library;
	struct hc_moment_task task;

	int memory;	     // of the process; it leads nowhere after an exec
	uint64_t attachment; // the address of the recorder's `struct hcr_attachment`
	uint64_t session;    // 0 unless heapcore has begun one, and not ended it
	uint64_t beat;
	pthread_t beater;
	atomic_bool is_beating;
};

static uint64_t read_word(int memory, uint64_t address)
{
	uint64_t word;

	return pread(memory, &word, sizeof(word), (off_t)address) == sizeof(word) ? word : 0;
}

static bool write_word(int memory, uint64_t address, uint64_t word)
{
	return pwrite(memory, &word, sizeof(word), (off_t)address) == sizeof(word);
}

static char *read_message(const struct hc_survey *survey, uint64_t address)
{
	char text[LONGEST_MESSAGE] = "";

	hc_reader_read_some(&survey->reader, address, text, sizeof(text) - 1);
	return hc_strndup(text, strcspn(text, "\n"));
}

static struct hc_error *read_library(struct hc_recording *recording)
{
	const char *path = recording->options.library;
	struct hc_text *library = &recording->library;
	FILE *file = fopen(path, "rbe");
	char buffer[4096];

	if (!file)
		return hc_error_errno("cannot read %s", path);
	for (size_t size; (size = fread(buffer, 1, sizeof(buffer), file));)
		hc_text_append(library, buffer, size);
	fclose(file);

	struct hcr_attachment first = {.mark = HCR_ATTACHMENT_MARK,
				       .version = HCR_ATTACHMENT_VERSION};
	size_t flag_at = offsetof(struct hcr_attachment, is_loaded_late);
	char *found = memmem(hc_text_get(library), library->length, &first, flag_at + 8);
	if (!found)
		return hc_error_new("%s is of another release of heapcore; install both together",
				    path);
	found[flag_at] = true;
	return NULL;
}

// Before glibc 2.34, the C library has only a dlopen() for its own use, which keeps no message.
static struct hc_error *load(struct hc_recording *recording, struct hc_borrowed_thread *thread,
			     uint64_t *handle)
{
	const struct hc_loaded_library *libc = thread->survey->libc;
	uint64_t public = hc_loaded_range(libc, "dlopen").start, message = 0;
	struct hc_remote_call call = {
		.function = public ?: hc_loaded_range(libc, "__libc_dlopen_mode").start,
		.arguments = {0, (uint32_t)(RTLD_NOW | (public ? 0 : INTERNAL_CALLER))},
		.path = LIBRARY_PATH,
		.contents = &recording->library};

	*handle = 0;
	if (!call.function)
		return hc_error_new("its C library has no function that loads a library");
	if (!hc_borrow_call(thread, call, handle) || *handle)
		return NULL;
	call = (struct hc_remote_call){.function = hc_loaded_range(libc, "dlerror").start};
	if (!public || !hc_borrow_call(thread, call, &message) || !message)
		return hc_error_new("its dynamic linker could not load the recorder");
	HC_FREE char *reason = read_message(thread->survey, message);
	hc_borrow_call(thread, call, &message); // frees the message
	return hc_error_new("its dynamic linker could not load the recorder: %s",
			    reason + (hc_starts_with(reason, LIBRARY_PATH ": ")
					      ? strlen(LIBRARY_PATH ": ")
					      : 0));
}

static bool write_request(struct hc_recording *recording, const struct hc_survey *survey)
{
	char settings[HCR_SETTINGS_SIZE] = "", *end = settings;
	const struct hc_area *code =
		HC_RANGE_FIND(&survey->areas, hc_loaded_range(survey->allocator, "malloc").start);
	struct hc_x86_registers first;

	for (char **variable = environ; *variable; variable++)
		if (hc_starts_with(*variable, SETTINGS_PREFIX) &&
		    strlen(*variable) + 2 <= (size_t)(settings + sizeof(settings) - end))
			end = stpcpy(end, *variable) + 1;
	hc_x86_registers_read(survey->pid, &first); // zeros if the main thread has exited
	return code &&
	       write_word(survey->reader.fd, FIELD(recording, allocator_start),
			  code->range.start) &&
	       write_word(survey->reader.fd, FIELD(recording, allocator_end), code->range.end) &&
	       hc_survey_write(survey, FIELD(recording, settings), settings, sizeof(settings)) &&
	       write_word(survey->reader.fd, FIELD(recording, first_thread), first.fs_base) &&
	       write_word(survey->reader.fd, FIELD(recording, has_filter),
			  recording->task.has_filter) &&
	       write_word(survey->reader.fd, FIELD(recording, beat), ++recording->beat);
}

static void note_beginning(struct hc_recording *recording, const struct hc_survey *survey)
{
	uint64_t complaint = read_word(survey->reader.fd, FIELD(recording, complaint));

	if (recording->memory >= 0)
		close(recording->memory);
	recording->memory = dup(survey->reader.fd);
	recording->session = read_word(survey->reader.fd, FIELD(recording, session));
	free(recording->facts.complaint);
	recording->facts.complaint = complaint ? read_message(survey, complaint) : NULL;
}

static struct hc_error *switch_on(struct hc_recording *recording, struct hc_borrowed_thread *thread,
				  const struct hc_loaded_library *recorder, const char **obstacle)
{
	const struct hc_survey *survey = thread->survey;
	struct hc_remote_call call = {.function =
					      hc_loaded_range(recorder, HCR_BEGIN_SYMBOL).start};
	uint64_t state;
	bool is_prepared;

	recording->attachment = hc_loaded_range(recorder, HCR_ATTACHMENT_SYMBOL).start;
	struct hc_error *error = hc_detours_prepare(thread, recording->attachment, &is_prepared);
	if (error || !is_prepared || !write_request(recording, survey) ||
	    !hc_borrow_call(thread, call, &state))
		return error;
	if (state == HCR_NO_MEMORY)
		return hc_error_new("it has no memory left for the recorder's tables");
	if (state != HCR_ON) {
		*obstacle = "a thread was still using the tables of an earlier recording";
		return NULL;
	}
	note_beginning(recording, survey);
	if (thread->do_others_run)
		return NULL;
	*obstacle = NULL;
	return hc_detours_set(survey, thread->tid, recording->attachment, true);
}

// Each step is skipped if an earlier try, or an earlier heapcore, has taken it.
static struct hc_error *begin(void *context, struct hc_borrowed_thread *thread,
			      const char **obstacle)
{
	const struct hc_survey *survey = thread->survey;
	struct hc_loaded_library loaded = {0};
	hc_areas areas = {0};
	uint64_t handle;

	*obstacle = INTERRUPTED;
	if (survey->recorder)
		return switch_on(context, thread, survey->recorder, obstacle);
	struct hc_error *error = load(context, thread, &handle);
	if (!error && handle && !thread->do_others_run &&
	    !(error = hc_areas_outline(thread->tid, &areas)) &&
	    hc_loaded_library_at(&survey->reader, &areas, read_word(survey->reader.fd, handle),
				 &loaded))
		error = switch_on(context, thread, &loaded, obstacle);
	hc_loaded_library_deinit(&loaded);
	hc_areas_deinit(&areas);
	return error;
}

static bool is_own_session(const struct hc_recording *recording)
{
	return recording->session &&
	       read_word(recording->memory, FIELD(recording, session)) == recording->session;
}

static struct hc_error *end(void *context, struct hc_borrowed_thread *thread, const char **obstacle)
{
	const struct hc_recording *recording = context;
	const struct hc_survey *survey = thread->survey;
	struct hc_remote_call call = {
		.function = hc_loaded_range(survey->recorder, HCR_END_SYMBOL).start};
	uint64_t unused;

	if (!call.function || !is_own_session(recording))
		return NULL;
	if (hc_borrow_call(thread, call, &unused) && !thread->do_others_run)
		return hc_detours_set(survey, thread->tid, recording->attachment, false);
	*obstacle = INTERRUPTED;
	return NULL;
}

static bool is_recorded_by_another(const struct hc_recording *recording,
				   const struct hc_survey *survey)
{
	uint64_t attachment = hc_loaded_range(survey->recorder, HCR_ATTACHMENT_SYMBOL).start;
	uint64_t beat_at = attachment + offsetof(struct hcr_attachment, beat);
	uint64_t beat = read_word(survey->reader.fd, beat_at);

	if (!attachment || !beat || recording->beat ||
	    read_word(survey->reader.fd, attachment + offsetof(struct hcr_attachment, state)) !=
		    HCR_ON)
		return false;
	usleep((useconds_t)(MISSED_BEATS * BEAT_INTERVAL * 1e6));
	uint64_t later = read_word(survey->reader.fd, beat_at);
	return later && later != beat;
}

static struct hc_error *try_once(struct hc_recording *recording, char **obstacle)
{
	struct hc_survey survey;
	struct hc_error *error = hc_survey_take(recording->facts.pid, &survey);

	recording->facts.was_preloaded = survey.has_preloaded_recorder;
	if (!error && !survey.is_complete)
		*obstacle = hc_strdup("its dynamic linker was busy");
	else if (!error && !survey.has_preloaded_recorder)
		error = is_recorded_by_another(recording, &survey)
				? hc_error_new("another heapcore is recording it")
				: hc_moment_try(&survey, &recording->task, obstacle);
	hc_survey_deinit(&survey);
	return error;
}

static struct hc_error *keep_trying(struct hc_recording *recording, double patience)
{
	double start = hc_clock();

	for (;;) {
		HC_FREE char *obstacle = NULL;
		struct hc_error *error = try_once(recording, &obstacle);
		if (error || !obstacle)
			return error;
		if (hc_cancelled())
			return hc_error_cancelled();
		if (hc_clock() - start > patience)
			return hc_error_new("no safe moment came in %g s: %s", patience, obstacle);
		usleep(RETRY_MICROSECONDS);
	}
}

static void *keep_beating(void *context)
{
	struct hc_recording *recording = context;
	double last = 0;

	while (recording->is_beating) {
		if (hc_clock() - last >= BEAT_INTERVAL && is_own_session(recording)) {
			write_word(recording->memory, FIELD(recording, beat), ++recording->beat);
			last = hc_clock();
		}
		usleep((useconds_t)(BEAT_INTERVAL / 5 * 1e6));
	}
	return NULL;
}

static struct hc_error *start_beating(struct hc_recording *recording)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	recording->is_beating = true;
	int number = pthread_create(&recording->beater, NULL, keep_beating, recording);
	if (number)
		recording->is_beating = false;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = number;
	return number ? hc_error_errno("cannot start a thread") : NULL;
}

struct hc_error *hc_recording_begin(struct hc_recording_options options, struct hc_recording **out)
{
	struct hc_recording *recording = *out = HC_NEW(struct hc_recording);
	struct hc_recording_facts *facts = &recording->facts;

	recording->options = options;
	recording->memory = -1;
	recording->task = (struct hc_moment_task){.run = begin,
						  .context = recording,
						  .longest_pause = options.longest_pause,
						  .calls = &facts->calls};
	struct hc_error *error = hc_visitor_identify(options.pid, &facts->pid, &facts->program);
	if (error || (error = read_library(recording)))
		return error;
	error = keep_trying(recording, PATIENCE_TO_BEGIN);
	facts->pause = recording->task.paused;
	if (!error && !facts->was_preloaded)
		error = start_beating(recording);
	return error ? hc_error_wrap(error, "cannot attach the recorder to %s (process %d)",
				     facts->program, facts->pid)
		     : NULL;
}

const struct hc_recording_facts *hc_recording_facts(const struct hc_recording *recording)
{
	return &recording->facts;
}

struct hc_error *hc_recording_check(const struct hc_recording *recording)
{
	if (recording->facts.was_preloaded ||
	    (is_own_session(recording) &&
	     read_word(recording->memory, FIELD(recording, state)) == HCR_ON))
		return NULL;
	if (!read_word(recording->memory, FIELD(recording, session)))
		return hc_error_new("the process has ended or executed another program, and the "
				    "recording is gone with it; to see a program at its exit, use "
				    "--record --run");
	if (!is_own_session(recording))
		return hc_error_new("another heapcore has taken over the recording");
	return hc_error_new("the recording ended by itself, since heapcore stood still for %d s; "
			    "attach again",
			    HCR_LEASE_MILLISECONDS / 1000);
}

struct hc_error *hc_recording_end(struct hc_recording *recording)
{
	if (atomic_exchange(&recording->is_beating, false))
		pthread_join(recording->beater, NULL);
	if (!is_own_session(recording))
		return NULL;
	// This alone ends it, at the process's next call of the allocator.
	write_word(recording->memory, FIELD(recording, beat), 0);
	recording->task.run = end;
	struct hc_error *error = keep_trying(recording, PATIENCE_TO_END);
	if (!is_own_session(recording)) // the process has ended meanwhile
		hc_error_destroy(HC_TAKE(error));
	recording->session = 0;
	recording->facts.pause = recording->task.paused;
	return error;
}

void hc_recording_destroy(struct hc_recording *recording)
{
	if (!recording)
		return;
	hc_error_destroy(hc_recording_end(recording));
	if (recording->memory >= 0)
		close(recording->memory);
	hc_disturbed_calls_deinit(&recording->facts.calls);
	free(recording->facts.program);
	free(recording->facts.complaint);
	free(recording->library.chars);
	free(recording);
}
