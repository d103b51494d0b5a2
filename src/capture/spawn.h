// Starts a program that the calling thread traces from before its first instruction.
#pragma once

#include <heapcore/capture/run.h>

// The first stop that the caller will see is the one for the program's exec.
struct hc_error *hc_spawn_traced(const struct hc_run_options *options, pid_t *pid);
