#include "capture/freeze.h"

#include "capture/refusal.h"

#include <heapcore/util/map.h>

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

static struct hc_error *ask_to_stop(pid_t tid, struct hc_freezer freezer)
{
	struct hc_error *error = freezer.how == HC_FREEZE_SEIZE ? seize(tid) : NULL;

	if (error || freezer.how == HC_FREEZE_AWAIT)
		return error;
	if (freezer.mender)
		hc_sleeps_observe(&freezer.mender->sleeps, tid);
	ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	return NULL;
}

// The signal that a stopped thread is about to take or 0, and whether job control stopped it.
static int peek_at_stop(pid_t tid, bool *is_job_stop)
{
	siginfo_t stop = {0};

	waitid(P_PID, tid, &stop, WSTOPPED | WNOHANG | WNOWAIT | __WALL);
	int event = stop.si_status >> 8, signal = stop.si_status & 0xff;
	*is_job_stop = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
	return event ? 0 : signal;
}

// A call that job control has interrupted would have been so without us.
static void mend(pid_t tid, struct hc_mender *mender)
{
	bool is_job_stop;

	peek_at_stop(tid, &is_job_stop);
	if (!is_job_stop)
		hc_mend(mender, tid);
}

// A thread that is on its way to the stop is awaited even past the limit, since its call has to be
// mended. One that sleeps in the kernel has not been woken.
static struct hc_error *await_stop(pid_t tid, struct hc_freezer freezer, double start)
{
	struct hc_task_status status;

	for (unsigned tried = 0; !hc_is_stopped(tid); tried++) {
		if (is_gone(tid, &status) || status.tracer != gettid())
			return NULL;
		double waited = hc_clock() - start;
		if ((status.state == 'D' || waited > PATIENCE_ASLEEP) &&
		    hc_limit_is_reached(freezer.limit))
			return hc_limit_error(freezer.limit);
		bool may_hang = status.state == 'D' && freezer.how == HC_FREEZE_SEIZE;
		int patience = may_hang ? PATIENCE_ASLEEP : PATIENCE;
		if (waited > patience)
			return hc_error_new("thread %d did not stop within %d seconds, as when it "
					    "waits for a disk or a vfork child; try again",
					    tid, patience);
		hc_freeze_nap(tried);
	}
	// At once, so that the call goes on even if heapcore is killed during the pause.
	if (freezer.mender)
		mend(tid, freezer.mender);
	return NULL;
}

static struct hc_error *stop_all(const hc_tids *running, struct hc_freezer freezer)
{
	struct hc_error *error = NULL;
	size_t asked = 0;

	while (!error && asked < running->count) {
		error = hc_limit_error(freezer.limit);
		if (!error)
			error = ask_to_stop(running->items[asked++], freezer);
	}
	double start = hc_clock();
	for (size_t i = 0; i < asked; i++) {
		struct hc_error *failure = await_stop(running->items[i], freezer, start);
		if (error)
			hc_error_destroy(failure);
		else
			error = failure;
	}
	return error;
}

// Until it stops, a thread may start another, or take over the main thread's id in an exec. So the
// list is read again until it has no new thread and none that runs.
struct hc_error *hc_freeze(pid_t pid, struct hc_freezer freezer, hc_tids *stopped)
{
	HC_FREE_VEC hc_tids listed = {0}, running = {0};
	HC_AUTO_MAP seen = {0};
	double start = hc_clock();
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
		if (hc_clock() - start > PATIENCE)
			return hc_error_new("its threads did not all stop within %d seconds",
					    PATIENCE);
		error = stop_all(&running, freezer);
	}
}

void hc_freeze_release(pid_t tid, struct hc_mender *mender)
{
	bool is_job_stop;
	int signal = peek_at_stop(tid, &is_job_stop);

	mend(tid, mender); // for a thread that had stopped by itself
	ptrace(PTRACE_DETACH, tid, NULL, (uintptr_t)signal);
}
