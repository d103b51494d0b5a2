// Runs a program, and takes a core of it as it exits or dies of a signal.
//
// A thread of its own traces the program, so the caller may study one core while the program
// goes on. Until the program ends, signals to this process are passed on to it. One run at a time.
#pragma once

#include <heapcore/capture/capture.h>
#include <heapcore/util/map.h>

struct hc_run_options {
	char *const *command;	  // ends with NULL; looked up in PATH
	char *const *environment; // all of it; NULL for that of this process
	const char *save_path;	  // as in hc_capture_process(); a child's core gets ".PID" added
	bool children;		  // take a core of every descendant too
	double longest_pause;	  // in seconds, of a descendant that outlives the program
};

// How one process ended.
struct hc_ending {
	struct hc_capture capture;
	struct hc_error *failure; // why there is no core
	bool is_child;
	bool outlived; // a child that was still running after the program, and was captured so
	int exit_status, signal;
	// For the program itself: what its descendants executed without being captured, and how
	// many other descendants were not captured.
	struct hc_names unchecked_programs;
	unsigned unchecked_forks;
};
void hc_ending_deinit(struct hc_ending *ending);

struct hc_run;

// Fails where the program cannot be started or traced. `options` must outlive the run.
struct hc_error *hc_run_start(const struct hc_run_options *options, struct hc_run **out);
// Waits for the next process to end. The program itself comes last; after it, this is false.
bool hc_run_next(struct hc_run *run, struct hc_ending *out);
// Waits for the program to end.
void hc_run_destroy(struct hc_run *run);
HC_DEFINE_AUTO(hc_run)
