// The page's data on a crash.
#pragma once

#include <heapcore/analysis/analysis.h>
#include <heapcore/output/out.h>

// "crash", where there was one: the stack and the block, without the block's contents. The
// sentence is among the problems.
void hc_report_crash(struct hc_analysis *analysis, struct hc_out *out);
