// Runs the requests on a running process, or on each process of a run as it ends.
#pragma once

#include "cli/options.h"

// `whole` is a session without a core, which gathers the status of all.
void hc_run_on_process(const struct hc_options *options, struct hc_session *whole);
