// Carries out what the command line asks.
#pragma once

#include "cli/options.h"

// Runs the requests in a session; with none, the prompt or the commands on standard input.
void hc_run_requests(const struct hc_options *options, struct hc_session *session);

// For the cores named, and for --pid or --run.
enum hc_status hc_run_on_cores(struct hc_options *options, struct hc_out *out);
enum hc_status hc_run_on_process(struct hc_options *options, struct hc_out *out);
