// Starting a program with the recorder.
#pragma once

#include <heapcore/util/error.h>

// Fails where the library is neither beside this executable nor at its installed place.
struct hc_error *hc_record_library(char **path);

// Sets `*out` to a copy of `environment` (such as `environ`) with the recorder first in
// LD_PRELOAD, ready for execve(). It is one block: release it with free().
struct hc_error *hc_record_environment(char *const *environment, char ***out);

// An error that says the problem, and then how to get call stacks.
struct hc_error *hc_record_advise(const char *problem);
