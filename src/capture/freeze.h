// Brings every thread of a process to a ptrace stop.
//
// No wait status is consumed here. A thread that stopped to take a signal therefore keeps it,
// even if heapcore dies, and a tracer's loop still sees each stop afterwards.
#pragma once

#include "capture/limit.h"
#include "capture/mender.h"
#include "capture/proc.h"

#include <heapcore/util/error.h>

enum hc_freeze {
	HC_FREEZE_SEIZE,     // the threads are not traced yet
	HC_FREEZE_INTERRUPT, // the calling thread traces them
	HC_FREEZE_AWAIT,     // likewise, and they are on their way to the stop at exit
};

struct hc_freezer {
	enum hc_freeze how;
	// Both are NULL for a process that is ending.
	const struct hc_limit *limit;
	struct hc_mender *mender;
};

// Sets `stopped` to the living threads: on failure, to those that had stopped by then.
struct hc_error *hc_freeze(pid_t pid, struct hc_freezer freezer, hc_tids *stopped);
// Ends the tracing of a stopped thread whose wait status is still to be had.
void hc_freeze_release(pid_t tid, struct hc_mender *mender);

bool hc_is_stopped(pid_t tid);
// Gives a thread time to reach a stop; longer the more often it has been `tried`.
void hc_freeze_nap(unsigned tried);
