// --record --pid: records in a running process for a while, and then answers.
#pragma once

#include "cli/options.h"

void hc_run_attached(const struct hc_options *options, struct hc_session *session);
