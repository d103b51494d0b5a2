// One process of a run, and the taking of its core at the moment that it ends.
#pragma once

#include "capture/dump.h"
#include "capture/teardown.h"

#include <heapcore/capture/run.h>

struct hc_tracee {
	pid_t pid;
	char *save_path;
	const unsigned *living; // how many processes of the run there are
	bool is_wanted;		// a core of it is to be taken
	bool has_executed;	// is more than a copy of its parent
	bool borrows_memory;	// after vfork, until it executes
	bool is_executing;	// its other threads are being ended for an exec
	bool is_doomed;		// its end was seen, and any core taken
	bool has_early_core;	// taken before its runtime tore itself down
	int fatal_signal;	// the core was taken in the belief that this would end it
	struct hc_teardown_watch teardown;
	struct hc_dump *dump;
	struct hc_ending ending;
};

// Each may stop further threads, whose stops the tracer's loop then sees as usual.

// The thread is stopped at its exit, with this wait status.
void hc_tracee_on_exit(struct hc_tracee *tracee, pid_t tid, int status);
// True where the signal is that of the `teardown` watch, and so not for the program.
bool hc_tracee_on_breakpoint(struct hc_tracee *tracee, pid_t tid, const siginfo_t *signal);
// The thread is about to take the signal.
void hc_tracee_on_signal(struct hc_tracee *tracee, pid_t tid, const siginfo_t *signal);
// The thread was woken only because it is traced, and its call is to go on.
void hc_tracee_mend(struct hc_tracee *tracee, pid_t tid);
// Before a thread is resumed. An ignored signal that came during its stop has woken another thread,
// which must get to take it: otherwise that one's call is cut short with no stop at which to mend
// it.
void hc_tracee_await_woken(const struct hc_tracee *tracee, pid_t tid);
// Lets a process go that has not ended, after taking its core if that is wanted.
void hc_tracee_leave(struct hc_tracee *tracee, double longest_pause);

// Hands the ending over, with a finished core or the reason for having none.
struct hc_ending hc_tracee_conclude(struct hc_tracee *tracee, int status);
void hc_tracee_destroy(struct hc_tracee *tracee);
