#include "capture/freeze.h"

#include "capture/machine.h"
#include "capture/refusal.h"

#include <heapcore/util/map.h>
#include <heapcore/util/work.h>

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

// In seconds. The other threads stand still meanwhile. One that is ready to run only lacks a
// processor, but one that sleeps in the kernel may never wake.
enum {
	PATIENCE_ASLEEP = 2,
	PATIENCE = 30
};

bool hc_is_stopped(pid_t tid)
{
	unsigned long message;

	return !ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
}

void hc_freeze_nap(unsigned tried)
{
	usleep(tried < 100 ? 20 : 1000);
}

static bool is_gone(pid_t tid, struct hc_task_status *status)
{
	return !hc_proc_status(tid, status) || hc_task_is_dead(status);
}

static struct hc_error *seize(pid_t tid)
{
	struct hc_task_status status;
	int number = 0;

	// An exec can give the id of a thread that has just died to a living one, traced or not.
	for (int tries = 0; tries < 2; tries++) {
		if (!ptrace(PTRACE_SEIZE, tid, NULL, NULL))
			return NULL;
		number = errno;
		if (is_gone(tid, &status) || status.tracer == gettid())
			return NULL;
	}
	return hc_refusal_error(tid, number);
}

static struct hc_error *ask_to_stop(pid_t tid, enum hc_freeze how)
{
	struct hc_error *error = how == HC_FREEZE_SEIZE ? seize(tid) : NULL;

	if (!error && how != HC_FREEZE_AWAIT)
		ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	return error;
}

static struct hc_error *await_stop(pid_t tid, enum hc_freeze how)
{
	double start = hc_capture_clock();
	struct hc_task_status status;

	for (unsigned tried = 0; !hc_is_stopped(tid); tried++) {
		if (is_gone(tid, &status) || status.tracer != gettid())
			return NULL;
		if (hc_cancelled())
			return hc_error_cancelled();
		bool may_hang = status.state == 'D' && how == HC_FREEZE_SEIZE;
		int patience = may_hang ? PATIENCE_ASLEEP : PATIENCE;
		if (hc_capture_clock() - start > patience)
			return hc_error_new("thread %d did not stop within %d seconds, as when it "
					    "waits for a disk or a vfork child; try again",
					    tid, patience);
		hc_freeze_nap(tried);
	}
	return NULL;
}

static struct hc_error *stop_all(const hc_tids *running, enum hc_freeze how)
{
	struct hc_error *error = NULL;

	HC_EACH(tid, running)
		if (!error)
			error = ask_to_stop(*tid, how);
	HC_EACH(tid, running)
		if (!error)
			error = await_stop(*tid, how);
	return error;
}

// Until it stops, a thread may start another, or take over the main thread's id in an exec. So the
// list is read again until it has no new thread and none that runs.
struct hc_error *hc_freeze(pid_t pid, enum hc_freeze how, hc_tids *stopped)
{
	HC_FREE_VEC hc_tids listed = {0}, running = {0};
	HC_AUTO_MAP seen = {0};
	double start = hc_capture_clock();
	struct hc_task_status status;
	struct hc_error *error = NULL;

	for (;;) {
		bool has_news = false;
		stopped->count = running.count = 0;
		hc_proc_threads(pid, &listed);
		HC_EACH(tid, &listed) {
			has_news |= !(*hc_map_at(&seen, *tid))++;
			if (hc_is_stopped(*tid))
				HC_PUSH(stopped, *tid);
			else if (!is_gone(*tid, &status) && !hc_proc_is_kernel_worker(*tid))
				HC_PUSH(&running, *tid);
		}
		if (error || (!has_news && !running.count))
			return error;
		if (hc_capture_clock() - start > PATIENCE)
			return hc_error_new("its threads did not all stop within %d seconds",
					    PATIENCE);
		error = stop_all(&running, how);
	}
}

void hc_freeze_release(pid_t tid)
{
	siginfo_t stop = {0};

	waitid(P_PID, tid, &stop, WSTOPPED | WNOHANG | WNOWAIT | __WALL);
	if (stop.si_status == (SIGTRAP | PTRACE_EVENT_STOP << 8))
		hc_machine_resume_wait(tid);
	bool takes_signal = !(stop.si_status >> 8);
	ptrace(PTRACE_DETACH, tid, NULL, (uintptr_t)(takes_signal ? stop.si_status : 0));
}
