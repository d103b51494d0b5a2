#include "capture/visitor.h"

#include "capture/proc.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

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

struct hc_error *hc_visitor_run(pid_t pid, void *(*visit)(void *context), void *context)
{
	pthread_t tracer;

	errno = pthread_create(&tracer, NULL, visit, context);
	if (errno)
		return hc_error_errno("cannot start a thread");
	await_tracer(tracer, pid);
	return NULL;
}

struct hc_error *hc_visitor_identify(pid_t pid, pid_t *process, char **program)
{
	struct hc_error *error = hc_proc_check();
	struct hc_task_status status;

	if (error)
		return error;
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
	*process = status.pid;
	*program = hc_strdup(status.name);
	return NULL;
}

pid_t hc_visitor_living_thread(pid_t pid)
{
	HC_FREE_VEC hc_tids threads = {0};
	struct hc_task_status status;

	hc_proc_threads(pid, &threads);
	HC_EACH(tid, &threads)
		if (hc_proc_status(*tid, &status) && status.has_memory)
			return *tid;
	return pid;
}
