// Captures a process that is already running. It is seized, never sent SIGSTOP, so it goes on
// by itself the moment that its tracer is gone.
#include <heapcore/capture/capture.h>

#include "capture/dump.h"
#include "capture/pause.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

struct visit {
	struct hc_dump *dump;
	struct hc_capture *capture;
	double longest_pause;
	bool was_suspended;
	struct hc_error *error;
};

// Runs on a thread of its own, whose end also frees any thread that was seized but never stopped.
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

// An exec waits until the tracer has reaped the threads that it ends, and seizing another thread
// waits for the exec. So the dead are reaped from here.
static void await_tracer(pthread_t tracer, pid_t pid)
{
	HC_FREE_VEC hc_tids threads = {0};
	struct hc_task_status status;

	while (!hc_capture_join_briefly(tracer)) {
		if (hc_proc_status(pid, &status) && status.state == 't')
			continue;
		hc_proc_threads(pid, &threads);
		HC_EACH(tid, &threads)
			if (*tid != pid && hc_proc_status(*tid, &status) &&
			    hc_task_is_dead(&status))
				waitpid(*tid, NULL, WNOHANG | __WALL);
	}
}

static struct hc_error *identify(pid_t pid, struct hc_capture *capture)
{
	struct hc_task_status status;

	if (!hc_proc_status(pid, &status) || !hc_proc_status(status.pid, &status))
		return hc_error_new("there is no process %d; in a container, run heapcore there or "
				    "use the id that the host sees",
				    pid);
	if (status.pid == getpid())
		return hc_error_new("process %d is heapcore itself; name another", pid);
	if (hc_task_is_dead(&status) && status.threads <= 1)
		return hc_error_new("process %d has ended; to see a program at its exit, use --run",
				    pid);
	if (!status.has_memory && !hc_task_is_dead(&status))
		return hc_error_new("process %d is a kernel thread, or is ending; it has no heap",
				    pid);
	capture->pid = status.pid;
	capture->program = hc_strdup(status.name);
	return NULL;
}

static uint64_t expected_size(pid_t pid)
{
	HC_FREE_VEC hc_tids threads = {0};
	struct hc_task_status status;

	hc_proc_threads(pid, &threads);
	HC_EACH(tid, &threads)
		if (hc_proc_status(*tid, &status) && status.has_memory)
			return status.own_bytes;
	return 0;
}

static struct hc_error *capture_into(const char *save_path, struct visit *visit)
{
	struct hc_capture *capture = visit->capture;
	HC_AUTO(hc_dump) *dump = NULL;
	struct hc_error *error = hc_dump_create(save_path, expected_size(capture->pid), &dump);
	pthread_t tracer;

	if (error)
		return error;
	visit->dump = dump;
	errno = pthread_create(&tracer, NULL, visit_process, visit);
	if (errno)
		return hc_error_errno("cannot start a thread");
	await_tracer(tracer, capture->pid);
	if (visit->error)
		return visit->error;
	error = hc_dump_finish(dump, capture);
	return error ? hc_error_wrap(error, "process %d", capture->pid) : NULL;
}

struct hc_error *hc_capture_process(pid_t pid, const char *save_path, double longest_pause,
				    struct hc_capture *out)
{
	*out = (struct hc_capture){.fd = -1};
	struct hc_error *error = hc_proc_check();

	if (!error)
		error = identify(pid, out);
	while (!error) {
		struct visit visit = {.capture = out, .longest_pause = longest_pause};
		error = capture_into(save_path, &visit);
		if (!error || !visit.was_suspended)
			break;
		hc_error_destroy(HC_TAKE(error)); // heapcore has been continued, and starts over
	}
	return error;
}
