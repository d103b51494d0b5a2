// A process whose threads are all stopped, and traced by the calling one.
#pragma once

#include "capture/machine.h"
#include "capture/pause.h"
#include "capture/proc.h"

#include <signal.h>

struct hc_subject {
	hc_tids threads;	 // the one that ends the process comes first
	bool exits;		 // that one is in a normal exit
	const siginfo_t *signal; // or is about to die of this
	struct hc_pause *pause;	 // or the process is to go on
	bool is_last_of_run;	 // it is ending, and has no parent or child to share memory with
};
