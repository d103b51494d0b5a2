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

// An exec can give the id of a thread that has just died to a living one, hence the second try.
static bool seize(pid_t tid)
{
	for (int tries = 0; tries < 2; tries++)
		if (!ptrace(PTRACE_SEIZE, tid, NULL, NULL))
			return true;
	return false;
}

static struct hc_error *ask_to_stop(pid_t tid, enum hc_freeze how)
{
	struct hc_task_status status;

	if (how == HC_FREEZE_SEIZE && !seize(tid)) {
		int number = errno;
		return is_gone(tid, &status) ? NULL : hc_refusal_error(tid, number);
	}
	if (how != HC_FREEZE_AWAIT)
		ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	return NULL;
}

static struct hc_error *await_stop(pid_t tid, enum hc_freeze how, hc_tids *stopped)
{
	double start = hc_capture_clock();
	struct hc_task_status status;

	for (unsigned tried = 0; !hc_is_stopped(tid); tried++) {
		if (is_gone(tid, &status))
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
	HC_PUSH(stopped, tid);
	return NULL;
}

// A thread may start another until it stops, so the list is read again until it has no news.
struct hc_error *hc_freeze(pid_t pid, enum hc_freeze how, hc_tids *stopped)
{
	HC_FREE_VEC hc_tids listed = {0}, asked = {0};
	HC_AUTO_MAP seen = {0};
	struct hc_error *error = NULL;

	for (size_t seen_before = SIZE_MAX; !error && seen.count != seen_before;) {
		seen_before = seen.count;
		asked.count = 0;
		hc_proc_threads(pid, &listed);
		HC_EACH(tid, &listed) {
			if (error || (*hc_map_at(&seen, *tid))++ || hc_proc_is_kernel_worker(*tid))
				continue;
			error = ask_to_stop(*tid, how);
			if (!error)
				HC_PUSH(&asked, *tid);
		}
		HC_EACH(tid, &asked)
			if (!error)
				error = await_stop(*tid, how, stopped);
	}
	return error;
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
