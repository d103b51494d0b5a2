// Takes a sparse ELF core of a live process. run.h does so for a program that it starts.
#pragma once

#include <heapcore/util/error.h>
#include <heapcore/util/map.h>

#include <sys/types.h>

// The names of system calls that did not go on quite as they would have without heapcore.
struct hc_disturbed_calls {
	struct hc_names cut_short; // ended with EINTR or a short count
	struct hc_names prolonged; // their timeout began anew
};
void hc_disturbed_calls_deinit(struct hc_disturbed_calls *calls);

struct hc_capture {
	int fd; // of the core, for hc_core_open_fd() to take over; -1 where there is none
	pid_t pid;
	char *program; // its name, as ps shows it
	char *root;    // where its files are to be found, if it does not see the same ones as we do
	uint64_t bytes; // of memory copied
	double pause;	// for how many seconds it stood still
	unsigned threads;
	struct hc_disturbed_calls calls;
};
void hc_capture_deinit(struct hc_capture *capture);

// Stops all threads, copies the pages that were touched, and lets the process go on. It also
// goes on if this process dies midway. The core is kept at `save_path` with mode 0600, or is a
// temporary file where that is NULL. It fails rather than pause the process for more than
// `longest_pause` seconds. Even then, `out` must be freed, and tells of disturbed calls.
struct hc_error *hc_capture_process(pid_t pid, const char *save_path, double longest_pause,
				    struct hc_capture *out);
