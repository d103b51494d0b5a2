// Stops a Ruby interpreter just before it tears itself down.
//
// Up to 3.2, Ruby ends by unmapping its objects without freeing what they own, so that at exit all
// of that looks lost. The stop is a hardware breakpoint, which changes no memory and is inherited
// by no thread or child. It outlasts its tracer, so it is only for a process that is never let go.
#pragma once

#include <heapcore/util/alloc.h>

#include <signal.h>

// All zeros where nothing is awaited.
struct hc_teardown_watch {
	uint64_t address;
	bool is_at_entry; // the libraries are not loaded yet
};

// For a process that is stopped after an exec. Does nothing for other programs, and where the
// processor's breakpoints cannot be had.
void hc_teardown_watch(struct hc_teardown_watch *watch, pid_t pid);

enum hc_teardown_event {
	HC_TEARDOWN_UNRELATED, // the signal is the program's
	HC_TEARDOWN_NOT_YET,
	HC_TEARDOWN_BEGINS,
};
// For the main thread, when it is about to take a signal.
enum hc_teardown_event hc_teardown_on_signal(struct hc_teardown_watch *watch, pid_t pid,
					     const siginfo_t *signal);
