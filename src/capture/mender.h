// Lets a system call end as it would have if its thread had not been woken for a ptrace stop.
//
// The kernel restarts most calls by itself. It does not restart a transfer that has begun, which
// returns a short count, nor the waits that fail with EINTR after any stop (see signal(7)). Each
// of those is restarted or given a continuation here, or else its name is recorded.
#pragma once

#include "capture/areas.h"
#include "capture/sleeps.h"

#include <heapcore/capture/capture.h>

// For the threads of one process, in one stop. Set `disturbed`, and leave the rest zero.
struct hc_mender {
	struct hc_disturbed_calls *disturbed;
	struct hc_sleeps sleeps;
	hc_areas areas; // an outline, read on first use
};
void hc_mender_deinit(struct hc_mender *mender);

// The thread is stopped, and traced by the calling one. A signal handler that runs first still
// interrupts the call. Mending twice does no harm.
void hc_mend(struct hc_mender *mender, pid_t tid);
