#include "capture/tracee.h"

#include "capture/freeze.h"

#include <string.h>
#include <sys/wait.h>

#define BIT(number) (1ULL << ((number)-1))
#define IGNORED_BY_DEFAULT (BIT(SIGCHLD) | BIT(SIGURG) | BIT(SIGWINCH) | BIT(SIGCONT))
#define STOPPING (BIT(SIGSTOP) | BIT(SIGTSTP) | BIT(SIGTTIN) | BIT(SIGTTOU))
#define PATIENCE_WITH_WOKEN 0.1 // seconds

enum {
	PATIENCE = 30 // seconds
};

static bool is_due(const struct hc_tracee *tracee)
{
	return tracee->is_wanted && !tracee->borrows_memory && !tracee->is_doomed;
}

static void forget_core(struct hc_tracee *tracee)
{
	hc_dump_destroy(HC_TAKE(tracee->dump));
	hc_error_destroy(HC_TAKE(tracee->ending.failure));
	tracee->fatal_signal = 0;
	tracee->has_early_core = false;
}

// `first` is the thread that ends the process.
static void take_core(struct hc_tracee *tracee, enum hc_freeze how, pid_t first,
		      struct hc_subject subject)
{
	forget_core(tracee);
	subject.is_last_of_run = *tracee->living == 1;
	struct hc_error *error = hc_dump_create(tracee->save_path, 0, &tracee->dump);
	if (!error)
		error = hc_freeze(tracee->pid, (struct hc_freezer){.how = how}, &subject.threads);
	HC_EACH(tid, &subject.threads) {
		if (*tid == first) {
			*tid = subject.threads.items[0];
			subject.threads.items[0] = first;
		}
	}
	if (!error && (!subject.threads.count || subject.threads.items[0] != first))
		error = hc_capture_error_gone();
	if (!error)
		error = hc_dump_take(tracee->dump, &subject);
	tracee->ending.failure = error;
	free(subject.threads.items);
}

static void take_at_exit(struct hc_tracee *tracee, pid_t tid)
{
	if (!tracee->has_early_core)
		take_core(tracee, HC_FREEZE_AWAIT, tid, (struct hc_subject){.exits = true});
	tracee->is_doomed = true;
}

bool hc_tracee_on_breakpoint(struct hc_tracee *tracee, pid_t tid, const siginfo_t *signal)
{
	enum hc_teardown_event event =
		tid == tracee->pid ? hc_teardown_on_signal(&tracee->teardown, tid, signal)
				   : HC_TEARDOWN_UNRELATED;

	if (event == HC_TEARDOWN_BEGINS && is_due(tracee)) {
		take_core(tracee, HC_FREEZE_INTERRUPT, tid, (struct hc_subject){.exits = true});
		tracee->has_early_core = !tracee->ending.failure;
	}
	return event != HC_TEARDOWN_UNRELATED;
}

static bool is_last_thread(pid_t pid, pid_t tid)
{
	struct hc_task_status leader;

	// A main thread that has exited is counted until the process ends.
	return hc_proc_status(pid, &leader) &&
	       leader.threads == 1U + (tid != pid && hc_task_is_dead(&leader));
}

// A thread that did not ask to exit is being ended by another, for exit_group or for an exec.
// The first must find it held at this stop, and the second waits for it to be gone.
static void find_who_ends(struct hc_tracee *tracee, const struct hc_machine *machine)
{
	HC_FREE_VEC hc_tids threads = {0};
	double start = hc_clock();
	struct hc_task_status status;
	bool some_run = true;

	for (unsigned tried = 0; some_run && hc_clock() - start < PATIENCE; tried++) {
		bool executes = some_run = false;
		hc_proc_threads(tracee->pid, &threads);
		HC_EACH(tid, &threads) {
			if (!hc_is_stopped(*tid)) {
				some_run |=
					hc_proc_status(*tid, &status) && !hc_task_is_dead(&status);
				executes |=
					hc_machine_call_of_sleeping(machine, *tid) == HC_CALL_EXEC;
			} else if (hc_machine_call_of_stopped(*tid) == HC_CALL_EXIT_PROCESS) {
				take_at_exit(tracee, *tid);
				return;
			}
		}
		if (executes)
			break;
		hc_freeze_nap(tried);
	}
	tracee->is_executing = true;
}

void hc_tracee_on_exit(struct hc_tracee *tracee, pid_t tid, int status)
{
	if (!is_due(tracee) || tracee->is_executing || WIFSIGNALED(status))
		return;
	const struct hc_machine *machine = hc_machine_of(tid);
	enum hc_call call = hc_machine_call_of_stopped(tid);

	if (call == HC_CALL_EXIT_PROCESS ||
	    (call == HC_CALL_EXIT_THREAD && is_last_thread(tracee->pid, tid)))
		take_at_exit(tracee, tid);
	else if (call != HC_CALL_EXIT_THREAD && machine)
		find_who_ends(tracee, machine);
}

void hc_tracee_mend(struct hc_tracee *tracee, pid_t tid)
{
	struct hc_mender mender = {.disturbed = &tracee->ending.capture.calls};

	hc_mend(&mender, tid);
	hc_mender_deinit(&mender);
}

static bool has_woken_other_thread(pid_t pid, pid_t tid)
{
	HC_FREE_VEC hc_tids threads = {0};
	struct hc_task_status status;

	if (!hc_proc_status(tid, &status) || status.threads < 2)
		return false;
	uint64_t ignored = status.pending & ~status.blocked & ~status.caught &
			   (status.ignored | IGNORED_BY_DEFAULT);
	if (ignored)
		hc_proc_threads(pid, &threads);
	HC_EACH(other, &threads)
		if (hc_proc_status(*other, &status) && status.state == 'R' &&
		    ignored & ~status.blocked)
			return true;
	return false;
}

void hc_tracee_await_woken(const struct hc_tracee *tracee, pid_t tid)
{
	double start = hc_clock();

	for (unsigned tried = 0;
	     has_woken_other_thread(tracee->pid, tid) && hc_clock() - start < PATIENCE_WITH_WOKEN;
	     tried++)
		hc_freeze_nap(tried);
}

// The core is taken before the signal is delivered, not at the exit that follows: older kernels
// hold the other threads at their exit while they write a core of their own.
void hc_tracee_on_signal(struct hc_tracee *tracee, pid_t tid, const siginfo_t *signal)
{
	uint64_t bit = BIT(signal->si_signo);
	struct hc_task_status status;

	if (!hc_proc_status(tid, &status) || bit & status.caught)
		return;
	if (bit & (status.ignored | IGNORED_BY_DEFAULT)) {
		// Only a traced process is woken for a signal that it ignores.
		hc_tracee_mend(tracee, tid);
	} else if (!(bit & STOPPING) && is_due(tracee)) {
		take_core(tracee, HC_FREEZE_INTERRUPT, tid, (struct hc_subject){.signal = signal});
		tracee->fatal_signal = signal->si_signo;
	}
}

static void take_running(struct hc_tracee *tracee, double longest_pause)
{
	struct hc_ending *ending = &tracee->ending;
	struct hc_pause pause;

	forget_core(tracee);
	ending->outlived = true;
	ending->capture.root = hc_proc_foreign_root(tracee->pid);
	ending->failure = hc_dump_create(tracee->save_path, 0, &tracee->dump);
	if (ending->failure)
		return;
	ending->failure = hc_pause_begin(&pause, tracee->pid, HC_FREEZE_INTERRUPT, longest_pause,
					 &ending->capture.calls);
	if (!ending->failure)
		ending->failure =
			hc_dump_take(tracee->dump, &(struct hc_subject){.threads = pause.threads,
									.pause = &pause});
	hc_pause_end(&pause);
	hc_pause_deinit(&pause);
}

void hc_tracee_leave(struct hc_tracee *tracee, double longest_pause)
{
	struct hc_mender mender = {.disturbed = &tracee->ending.capture.calls};
	HC_FREE_VEC hc_tids threads = {0};

	if (is_due(tracee) && !tracee->fatal_signal)
		take_running(tracee, longest_pause);
	hc_proc_threads(tracee->pid, &threads);
	HC_EACH(tid, &threads)
		hc_freeze_release(*tid, &mender);
	hc_mender_deinit(&mender);
}

struct hc_ending hc_tracee_conclude(struct hc_tracee *tracee, int status)
{
	struct hc_ending *ending = &tracee->ending;

	ending->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
	ending->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	if (tracee->fatal_signal && tracee->fatal_signal != ending->signal)
		forget_core(tracee);
	if (!ending->failure && tracee->dump)
		ending->failure = hc_dump_finish(tracee->dump, &ending->capture);
	else if (!ending->failure && ending->signal)
		ending->failure = hc_error_new("signal %d (%s) ended it with no time to copy it",
					       ending->signal, strsignal(ending->signal));
	else if (!ending->failure)
		ending->failure = hc_capture_error_gone();

	struct hc_ending concluded = *ending;
	*ending = (struct hc_ending){.capture.fd = -1};
	return concluded;
}

void hc_tracee_destroy(struct hc_tracee *tracee)
{
	hc_dump_destroy(tracee->dump);
	hc_ending_deinit(&tracee->ending);
	free(tracee->save_path);
	free(tracee);
}
