// Captures a process that is already running. It is seized, never sent SIGSTOP, so it goes on
// by itself the moment that its tracer is gone.
#include <heapcore/capture/capture.h>

#include "capture/dump.h"
#include "capture/pause.h"
#include "capture/visitor.h"

struct visit {
	struct hc_dump *dump;
	struct hc_capture *capture;
	double longest_pause;
	bool was_suspended;
	struct hc_error *error;
};

static void *visit_process(void *context)
{
	struct visit *visit = context;
	struct hc_capture *capture = visit->capture;
	struct hc_pause pause;

	visit->error = hc_pause_begin(&pause, capture->pid, HC_FREEZE_SEIZE, visit->longest_pause,
				      &capture->calls);
	if (!visit->error) {
		struct hc_subject subject = {.threads = pause.threads, .pause = &pause};
		struct hc_error *error = hc_dump_take(visit->dump, &subject);
		visit->error = error ? hc_error_wrap(error, "process %d", capture->pid) : NULL;
	}
	hc_pause_end(&pause);
	capture->pause += pause.length;
	visit->was_suspended = pause.was_suspended;
	if (!visit->error)
		capture->root = hc_proc_foreign_root(pause.threads.items[0]);
	hc_pause_deinit(&pause);
	return NULL;
}

static uint64_t expected_size(pid_t pid)
{
	struct hc_task_status status;

	return hc_proc_status(hc_visitor_living_thread(pid), &status) ? status.own_bytes : 0;
}

static struct hc_error *capture_into(const char *save_path, struct visit *visit)
{
	struct hc_capture *capture = visit->capture;
	HC_AUTO(hc_dump) *dump = NULL;
	struct hc_error *error = hc_dump_create(save_path, expected_size(capture->pid), &dump);

	if (error)
		return error;
	visit->dump = dump;
	error = hc_visitor_run(capture->pid, visit_process, visit);
	if (error || visit->error)
		return error ? error : visit->error;
	error = hc_dump_finish(dump, capture);
	return error ? hc_error_wrap(error, "process %d", capture->pid) : NULL;
}

struct hc_error *hc_capture_process(pid_t pid, const char *save_path, double longest_pause,
				    struct hc_capture *out)
{
	*out = (struct hc_capture){.fd = -1};
	struct hc_error *error = hc_visitor_identify(pid, &out->pid, &out->program);

	while (!error) {
		struct visit visit = {.capture = out, .longest_pause = longest_pause};
		error = capture_into(save_path, &visit);
		if (!error || !visit.was_suspended)
			break;
		hc_error_destroy(HC_TAKE(error)); // heapcore has been continued, and starts over
	}
	return error;
}
