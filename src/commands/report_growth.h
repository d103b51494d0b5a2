// The page's data on growth.
#pragma once

#include <heapcore/analysis/diff.h>
#include <heapcore/shell/command.h>

// "growth". `is_growing` tells whether any of it is among the problems.
void hc_report_growth(const struct hc_session *session, const struct hc_diff *diff, bool is_growing,
		      struct hc_out *out);
