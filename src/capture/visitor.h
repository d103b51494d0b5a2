// What every visit to a process that is already running needs.
#pragma once

#include <heapcore/util/error.h>

#include <sys/types.h>

// Gives the id and the name of the process that has the thread `pid`. Fails unless it has a heap.
struct hc_error *hc_visitor_identify(pid_t pid, pid_t *process, char **program);
// Runs `visit` on a thread of its own, whose end frees every thread that it still traces.
struct hc_error *hc_visitor_run(pid_t pid, void *(*visit)(void *context), void *context);
