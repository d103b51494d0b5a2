// One look at a live process: its core, and the analysis of it.
#pragma once

#include "cli/options.h"

#include <heapcore/capture/capture.h>

struct hc_visit {
	struct hc_capture capture;
	struct hc_binary_options binaries;
	struct hc_analysis *analysis; // indexed
};

// Captures the process of --pid, and tries again where its heap was caught in mid-update.
struct hc_error *hc_visit_take(const struct hc_options *options, struct hc_visit **out);
// Runs the requests on it, in a session that has no core yet.
void hc_visit_answer(struct hc_visit *visit, const struct hc_options *options,
		     struct hc_session *session);
void hc_visit_destroy(struct hc_visit *visit);
HC_DEFINE_AUTO(hc_visit)

// The parts that --run shares.

// "server (process 812)"
char *hc_capture_name(const struct hc_capture *capture);
// `binaries` must outlive the analysis, as must the capture.
struct hc_error *hc_analyze_capture(struct hc_capture *capture, struct hc_binary_options *binaries,
				    struct hc_analysis **out);
void hc_note_disturbed_calls(struct hc_caveats *caveats, const struct hc_disturbed_calls *calls);
