// --every and --times: takes snapshots of a running process, and answers for the whole series.
#pragma once

#include "cli/options.h"

// `session` has no core yet.
void hc_run_watch(const struct hc_options *options, struct hc_session *session);
