// Whether a thread's seccomp filters and shadow stack let the recorder be loaded and run.
#pragma once

#include <heapcore/util/error.h>

#include <sys/types.h>

// The thread is stopped, and traced by the calling one.
struct hc_error *hc_confinement_check(pid_t tid);
