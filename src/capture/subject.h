// A process whose threads are all stopped, and traced by the calling one.
#pragma once

#include "capture/machine.h"
#include "capture/proc.h"

#include <signal.h>

struct hc_subject {
	hc_tids threads;	 // the one that ends the process comes first
	bool exits;		 // that one is in a normal exit
	const siginfo_t *signal; // or is about to die of this
};
