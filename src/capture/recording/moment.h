// Stops a process at a moment when one of its threads can safely load a library.
#pragma once

#include "capture/recording/borrow.h"

#include <heapcore/capture/capture.h>

// What is to be done at such a moment. It leaves `*obstacle` NULL once it is done, and otherwise
// is run again at another.
struct hc_moment_task {
	struct hc_error *(*run)(void *context, struct hc_borrowed_thread *thread,
				const char **obstacle);
	void *context;
	double longest_pause;
	struct hc_disturbed_calls *calls;
	bool has_filter; // some thread has a seccomp filter
	double paused;	 // seconds, added up
};

// One try, with one pause. The survey must be complete. An error is final. Otherwise `*obstacle`
// says why to try again later, as in "its thread was in a signal handler"; NULL for success.
struct hc_error *hc_moment_try(const struct hc_survey *survey, struct hc_moment_task *task,
			       char **obstacle);
