// Has a stopped thread call a function, and leaves it exactly as it was.
//
// One change of registers starts a routine that saves and restores everything by itself, so the
// thread goes back to the program even if heapcore dies at any instruction.
#pragma once

#include "capture/pause.h"
#include "capture/recording/survey.h"

enum {
	HC_BORROWED_STACK = 1024 // bytes below the thread's stack pointer
};

struct hc_borrowed_thread {
	const struct hc_survey *survey;
	struct hc_pause *pause;
	pid_t tid;
	uint64_t routine, dlerror_state;
	// A call had to wait for a lock, so the pause has ended for the other threads.
	bool do_others_run;
};

struct hc_remote_call {
	uint64_t function, arguments[6];
	// For dlopen(): this path is its first argument, and opening it gives a file with the
	// `contents` that is in no folder.
	const char *path;
	const struct hc_text *contents;
};

// Set the first three fields beforehand.
struct hc_error *hc_borrow_prepare(struct hc_borrowed_thread *thread);
// False where the call did not run, or may not have: a signal came first, the process ended or was
// stopped, or the pause reached its limit. No further call may follow in this pause then.
bool hc_borrow_call(struct hc_borrowed_thread *thread, struct hc_remote_call call,
		    uint64_t *result);

// For the tracer of a stopped thread: writes whatever the protection, 8 bytes in one step.
bool hc_write_code(const struct hc_survey *survey, pid_t tid, uint64_t address, const void *bytes,
		   size_t size);
