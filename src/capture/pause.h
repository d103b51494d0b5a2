// Holds a process that is to live on, and lets it go on time whatever becomes of its capture.
// All of this is for the thread that traces the process.
#pragma once

#include "capture/freeze.h"

struct hc_pause {
	struct hc_limit limit;
	struct hc_mender mender;
	hc_tids threads;
	bool has_ended;
	bool was_suspended; // heapcore was stopped, as by Ctrl-Z, which ended the pause
	double length;	    // in seconds, once it has ended
};

// Stops all threads, for at most `seconds`. What that does to their calls is added to `calls`.
// Even on failure, the pause must be ended and freed.
struct hc_error *hc_pause_begin(struct hc_pause *pause, pid_t pid, enum hc_freeze how,
				double seconds, struct hc_disturbed_calls *calls);
// Runs `job` to its end. It runs on another thread, so that the pause ends at its limit even if
// the job hangs, as on a file that the process itself serves. `pause` may be NULL.
struct hc_error *hc_pause_run(struct hc_pause *pause, struct hc_error *(*job)(void *context),
			      void *context);
// Does nothing the second time.
void hc_pause_end(struct hc_pause *pause);
void hc_pause_deinit(struct hc_pause *pause);

static inline const struct hc_limit *hc_pause_limit(const struct hc_pause *pause)
{
	return pause ? &pause->limit : NULL;
}
