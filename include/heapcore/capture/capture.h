// Takes a sparse ELF core of a live process. run.h does so for a program that it starts.
#pragma once

#include <heapcore/util/error.h>

#include <sys/types.h>

struct hc_capture {
	int fd; // of the core, for hc_core_open_fd() to take over; -1 where there is none
	pid_t pid;
	char *program; // its name, as ps shows it
	char *root;    // where its files are to be found, if it does not see the same ones as we do
	uint64_t bytes; // of memory copied
	double pause;	// for how many seconds it stood still
	unsigned threads;
};
void hc_capture_deinit(struct hc_capture *capture);

// Stops all threads, copies the pages that were touched, and lets the process go on. It also
// goes on if this process dies midway. The core is kept at `save_path` with mode 0600, or is a
// temporary file where that is NULL.
struct hc_error *hc_capture_process(pid_t pid, const char *save_path, struct hc_capture *out);
