#include "analysis/gate_steps.h"

bool hc_trial_judge_leaks(const struct hc_trial *trial)
{
	struct hc_leak_totals *totals = &trial->verdict->leaks;

	totals->counted = totals->all;
	if (totals->counted.bytes > trial->gate->policy.max_leaked)
		hc_verdict_add(trial->verdict, HC_REASON_LEAK, "%s",
			       hc_human_size(totals->counted.bytes).text);
	return true;
}
