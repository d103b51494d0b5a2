// The loop that follows a program and its descendants. They stop only as they start a thread or a
// process, execute, take a signal or exit, and otherwise run at their own speed.
#pragma once

#include <heapcore/capture/run.h>

// Follows what hc_spawn_traced() started on the calling thread, and hands each ending to `deliver`.
// Descendants that live on are freed when that thread ends.
void hc_tracer_follow(const struct hc_run_options *options, pid_t program,
		      void (*deliver)(void *context, struct hc_ending ending), void *context);
