// Carries out what the command line asks.
#pragma once

#include "cli/options.h"

// Runs the requests on the cores named, or on the process of --pid or --run.
enum hc_status hc_run_all(struct hc_options *options, struct hc_out *out);
