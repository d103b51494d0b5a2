// Loads the recorder into a running process, and switches it on and off. Whatever becomes of
// heapcore, the process goes on, and the recording ends within seconds. One at a time.
#pragma once

#include <heapcore/capture/capture.h>

struct hc_recording_options {
	pid_t pid;
	const char *library;  // the path of the recorder
	double longest_pause; // in seconds
};

struct hc_recording_facts {
	pid_t pid;
	char *program;
	bool was_preloaded; // it has had the recorder from its start, and is left alone
	char *complaint;    // the recorder's, about its settings; or NULL
	double pause;	    // in seconds, for beginning and ending together
	struct hc_disturbed_calls calls;
};

struct hc_recording;

// Waits some seconds for a safe moment. `*out` is set even on failure.
struct hc_error *hc_recording_begin(struct hc_recording_options options, struct hc_recording **out);
const struct hc_recording_facts *hc_recording_facts(const struct hc_recording *recording);
// Fails unless it has been on from the beginning until now, and says why not.
struct hc_error *hc_recording_check(const struct hc_recording *recording);
// It ends in any case. An error says why the jumps in the allocator's code could not be removed.
struct hc_error *hc_recording_end(struct hc_recording *recording);
// Ends it too.
void hc_recording_destroy(struct hc_recording *recording);
HC_DEFINE_AUTO(hc_recording)
