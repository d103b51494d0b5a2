// The parts of a verdict.
#pragma once

#include <heapcore/analysis/gate.h>
#include <heapcore/util/text.h>

// One process before the gate.
struct hc_trial {
	struct hc_gate *gate;
	struct hc_analysis *analysis;
	struct hc_verdict *verdict;
};

// The caller may go on to fill in the rest of the reason.
HC_PRINTF(3, 4)
struct hc_reason *hc_verdict_add(struct hc_verdict *verdict, enum hc_reason_kind kind,
				 const char *format, ...);

// Each is false once the work is cancelled.

// Adds the leaks and the growth that go beyond the policy.
bool hc_trial_judge_leaks(const struct hc_trial *trial);
// Takes out of `members` what the rules accept, and counts their hits.
bool hc_trial_suppress(const struct hc_trial *trial, uint64_t *members);
