// What every visit to a process that is already running needs.
#pragma once

#include <heapcore/util/error.h>

#include <sys/types.h>

// Gives the id and the name of the process that has the thread `pid`. Fails unless it has a heap.
struct hc_error *hc_visitor_identify(pid_t pid, pid_t *process, char **program);
// One through which /proc shows its memory, since the main thread may have exited.
pid_t hc_visitor_living_thread(pid_t pid);
// Runs `visit` on a thread of its own, whose end frees every thread that it still traces.
struct hc_error *hc_visitor_run(pid_t pid, void *(*visit)(void *context), void *context);
