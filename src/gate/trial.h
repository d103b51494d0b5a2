// The parts of a verdict.
#pragma once

#include <heapcore/analysis/leaks.h>
#include <heapcore/gate/gate.h>

// One process before the gate.
struct hc_trial {
	struct hc_gate *gate;
	struct hc_analysis *analysis;
	struct hc_verdict *verdict;
	// From the root of a leak to the rule that would have covered it, but for its max=.
	struct hc_map over_limit;
};

// The caller may go on to fill in the rest of the reason.
HC_PRINTF(3, 4)
struct hc_reason *hc_verdict_add(struct hc_verdict *verdict, enum hc_reason_kind kind,
				 const char *format, ...);
// Gives a reason the cause's example and sample, and a rule that accepts it.
void hc_trial_illustrate(const struct hc_trial *trial, const struct hc_cause *cause,
			 struct hc_reason *reason);
// Whether the leaks counted so far fail the check. Where they would, but memory that the core lacks
// may hold them, that becomes a gap instead.
bool hc_trial_leaks_fail(const struct hc_trial *trial);

// Each is false once the work is cancelled.

// Adds a reason for each cause among the `members`.
bool hc_trial_add_causes(const struct hc_trial *trial, const uint64_t *members);
// Adds the leaks and the growth that go beyond the policy.
bool hc_trial_judge_leaks(struct hc_trial *trial);
// Takes out of `members` what the rules accept, and counts their hits.
bool hc_trial_suppress(struct hc_trial *trial, uint64_t *members);
// Holds the `leaked` allocations, and all that is reachable, against the baseline. Adds what is
// new to the counted leaks, and gives reasons if those then exceed the allowance.
bool hc_trial_compare(const struct hc_trial *trial, const uint64_t *leaked);
