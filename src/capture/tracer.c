#include "capture/tracer.h"

#include "capture/freeze.h"
#include "capture/relay.h"
#include "capture/syscall.h"
#include "capture/tracee.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// Seconds that descendants get, after the program's end, to finish or to execute something.
#define GRACE_WHEN_CHECKED 2.0
#define GRACE 0.25

struct tracer {
	const struct hc_run_options *options;
	void (*deliver)(void *context, struct hc_ending ending);
	void *context;
	struct hc_map tracees; // by process id; 0 once it is gone
	unsigned living;       // those of them that are not
	struct hc_tracee *program;
	bool has_ended;
	int program_status;
};

static struct hc_tracee *find_tracee(const struct tracer *tracer, pid_t pid)
{
	const uint64_t *found = hc_map_find(&tracer->tracees, pid);

	return found ? (struct hc_tracee *)(uintptr_t)*found : NULL;
}

static struct hc_tracee *add_tracee(struct tracer *tracer, pid_t pid, const char *name)
{
	struct hc_tracee *tracee = HC_NEW(struct hc_tracee);
	const char *path = tracer->options->save_path;
	bool is_child = tracer->program;

	tracee->pid = pid;
	tracee->living = &tracer->living;
	tracer->living++;
	tracee->is_wanted = !is_child || tracer->options->children;
	if (path)
		tracee->save_path = is_child ? hc_format("%s.%d", path, pid) : hc_strdup(path);
	tracee->ending =
		(struct hc_ending){.capture = {.fd = -1, .pid = pid, .program = hc_strdup(name)},
				   .is_child = is_child};
	*hc_map_at(&tracer->tracees, pid) = (uintptr_t)tracee;
	return tracee;
}

static void remove_tracee(struct tracer *tracer, struct hc_tracee *tracee)
{
	*hc_map_at(&tracer->tracees, tracee->pid) = 0;
	tracer->living--;
	hc_tracee_destroy(tracee);
}

// A new process may report before or after its parent reports the fork. NULL if it is gone.
static struct hc_tracee *tracee_of(struct tracer *tracer, pid_t tid)
{
	struct hc_tracee *tracee = find_tracee(tracer, tid);
	struct hc_task_status status;

	if (tracee || !hc_proc_status(tid, &status))
		return tracee;
	tracee = find_tracee(tracer, status.pid);
	if (tracee || status.tracer != gettid())
		return tracee;
	tracee = add_tracee(tracer, status.pid, status.name);
	tracee->borrows_memory = !syscall(SYS_kcmp, tid, status.parent, KCMP_VM, 0, 0);
	return tracee;
}

static void resume(pid_t tid, int signal)
{
	ptrace(PTRACE_CONT, tid, NULL, (uintptr_t)signal);
}

static unsigned long event_message(pid_t tid)
{
	unsigned long message = 0;

	ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
	return message;
}

static void end_child(struct tracer *tracer, struct hc_tracee *child, int status)
{
	// With borrowed memory, it has no heap of its own to check.
	if (!child->borrows_memory && child->is_wanted)
		tracer->deliver(tracer->context, hc_tracee_conclude(child, status));
	else if (!child->borrows_memory)
		tracer->program->ending.unchecked_forks++;
	remove_tracee(tracer, child);
}

static void on_death(struct tracer *tracer, pid_t tid, int status)
{
	struct hc_tracee *tracee = find_tracee(tracer, tid);

	if (tracee == tracer->program) {
		hc_relay_end();
		*hc_map_at(&tracer->tracees, tid) = 0;
		tracer->living--;
		tracer->has_ended = true;
		tracer->program_status = status;
	} else if (tracee) {
		end_child(tracer, tracee, status);
	}
}

static void on_exec(struct tracer *tracer, struct hc_tracee *tracee)
{
	struct hc_capture *capture = &tracee->ending.capture;
	struct hc_task_status status;

	if (hc_proc_status(tracee->pid, &status)) {
		free(capture->program);
		capture->program = hc_strdup(status.name);
	}
	tracee->has_executed = true;
	tracee->borrows_memory = tracee->is_executing = tracee->has_early_core = false;
	if (tracee == tracer->program)
		hc_teardown_watch(&tracee->teardown, tracee->pid);
	if (tracee->is_wanted) {
		resume(tracee->pid, 0);
		return;
	}
	hc_names_add(&tracer->program->ending.unchecked_programs, capture->program);
	ptrace(PTRACE_DETACH, tracee->pid, NULL, NULL);
	remove_tracee(tracer, tracee);
}

static void on_signal(struct tracer *tracer, struct hc_tracee *tracee, pid_t tid, int number)
{
	siginfo_t signal;

	if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &signal) || signal.si_signo != number)
		return; // it was killed meanwhile, and will report that
	if (hc_tracee_on_breakpoint(tracee, tid, &signal)) {
		number = 0;
	} else if (tracee == tracer->program && !hc_relay_admit(tid, &signal)) {
		number = 0;
		hc_tracee_mend(tracee, tid);
	} else {
		hc_tracee_on_signal(tracee, tid, &signal);
	}
	hc_tracee_await_woken(tracee, tid);
	resume(tid, number);
}

// A new task's first stop, the answer to an interrupt, or job control.
static void on_pause(struct tracer *tracer, struct hc_tracee *tracee, pid_t tid, int number)
{
	bool is_job_stop = number != SIGTRAP;

	if (is_job_stop)
		hc_syscall_settle(tid);
	else // SIGCONT wakes every thread of a traced process, even one that was not stopped
		hc_tracee_mend(tracee, tid);
	ptrace(is_job_stop ? PTRACE_LISTEN : PTRACE_CONT, tid, NULL, NULL);
	if (tracee == tracer->program)
		hc_relay_program_stopped(is_job_stop ? number : 0);
}

// Another thread's exit can drive this one on to its own exit stop while its earlier stop is being
// looked at. It must not be resumed from there unseen.
static bool is_still_at(pid_t tid, int status)
{
	siginfo_t stop;

	return !ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop) &&
	       (stop.si_code == (SIGTRAP | PTRACE_EVENT_EXIT << 8)) ==
		       (status >> 16 == PTRACE_EVENT_EXIT);
}

static void on_stop(struct tracer *tracer, pid_t tid, int status)
{
	struct hc_tracee *tracee = tracee_of(tracer, tid);
	int event = status >> 16;

	if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK) {
		struct hc_tracee *child = tracee_of(tracer, (pid_t)event_message(tid));
		if (child && !child->has_executed && event == PTRACE_EVENT_VFORK)
			child->borrows_memory = true;
	}
	if (!is_still_at(tid, status))
		return;
	if (!tracee) {
		resume(tid, event ? 0 : WSTOPSIG(status));
		return;
	}
	switch (event) {
	case 0:
		on_signal(tracer, tracee, tid, WSTOPSIG(status));
		break;
	case PTRACE_EVENT_STOP:
		on_pause(tracer, tracee, tid, WSTOPSIG(status));
		break;
	case PTRACE_EVENT_EXEC:
		on_exec(tracer, tracee);
		break;
	case PTRACE_EVENT_EXIT:
		hc_tracee_on_exit(tracee, tid, (int)event_message(tid));
		resume(tid, 0);
		break;
	default:
		hc_tracee_await_woken(tracee, tid);
		resume(tid, 0);
	}
}

// The id of the task that it dealt with, 0 if none was ready, or -1 if none is left.
static pid_t step(struct tracer *tracer, int flags)
{
	int status;
	pid_t tid = waitpid(-1, &status, __WALL | __WNOTHREAD | flags);

	if (tid <= 0)
		return tid < 0 && errno != EINTR ? -1 : 0;
	if (WIFSTOPPED(status))
		on_stop(tracer, tid, status);
	else
		on_death(tracer, tid, status);
	return tid;
}

static void await_descendants(struct tracer *tracer)
{
	double end = hc_clock() + (tracer->options->children ? GRACE_WHEN_CHECKED : GRACE);

	for (unsigned idle = 0; hc_clock() < end;) {
		pid_t tid = step(tracer, WNOHANG);
		if (tid < 0)
			break;
		if (!tid)
			hc_freeze_nap(idle++);
	}
}

static void leave_survivors(struct tracer *tracer)
{
	HC_FREE_VEC hc_u32s pids = {0};
	uint64_t pid, tracee;

	for (size_t position = 0; hc_map_next(&tracer->tracees, &position, &pid, &tracee);)
		if (tracee)
			HC_PUSH(&pids, pid);
	HC_SORT(&pids, hc_compare_u32);
	HC_EACH(id, &pids) {
		struct hc_tracee *survivor = find_tracee(tracer, (pid_t)*id);
		hc_tracee_leave(survivor, tracer->options->longest_pause);
		end_child(tracer, survivor, W_EXITCODE(0, survivor->fatal_signal));
	}
}

void hc_tracer_follow(const struct hc_run_options *options, pid_t program,
		      void (*deliver)(void *context, struct hc_ending ending), void *context)
{
	struct tracer tracer = {.options = options, .deliver = deliver, .context = context};

	tracer.program = add_tracee(&tracer, program, hc_base_name(options->command[0]));
	hc_relay_begin(program);
	while (!tracer.has_ended && step(&tracer, 0) >= 0)
		continue;
	if (!tracer.has_ended)
		on_death(&tracer, program, W_EXITCODE(0, SIGKILL));
	await_descendants(&tracer);
	leave_survivors(&tracer);
	deliver(context, hc_tracee_conclude(tracer.program, tracer.program_status));
	hc_tracee_destroy(tracer.program);
	hc_map_deinit(&tracer.tracees);
}
