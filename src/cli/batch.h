// Carries out what the command line asks.
#pragma once

#include "cli/options.h"

// Runs the requests on the cores named, or on the process of --pid or --run.
enum hc_status hc_run_all(struct hc_options *options, struct hc_out *out);

// Runs the requests in a session; with none, the prompt or the commands on standard input. For one
// process of several, `check` only collects its verdict.
void hc_run_requests(const struct hc_options *options, struct hc_session *session);

// `whole` is a session without a core, which gathers the status of all.

// Gives the verdict on all that were collected, if any were.
void hc_run_sum(struct hc_session *whole);
void hc_run_on_process(const struct hc_options *options, struct hc_session *whole);
