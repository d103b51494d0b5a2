// Runs the commands of the command line on one core or process.
#pragma once

#include "cli/options.h"

// With no request, runs the prompt or the commands on standard input. For one process of several,
// `check` only collects its verdict.
void hc_run_requests(const struct hc_options *options, struct hc_session *session);

// Gives the verdict on all that were collected, if any were. `whole` is a session without a core,
// which gathers the status of all.
void hc_run_sum(struct hc_session *whole);

size_t hc_count_checks(const struct hc_options *options);
