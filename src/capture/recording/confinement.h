// Whether a thread's seccomp filters and shadow stack let the recorder be loaded and run.
#pragma once

#include <heapcore/util/error.h>

#include <sys/types.h>

// The thread is stopped, and traced by the calling one. Sets `*has_filter` if it has one.
struct hc_error *hc_confinement_check(pid_t tid, bool *has_filter);
