// Unwinds a thread that is ending its process, as far as the frames that are still alive.
#pragma once

#include "capture/machine.h"

// Sets what hc_capture_exit_caller() hands out. False where the thread cannot be unwound.
bool hc_exit_caller_find(pid_t tid, const struct hc_machine *machine,
			 uint64_t registers[HC_MAX_REGISTERS]);
