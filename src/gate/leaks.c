// Takes from the leaked set what the policy accepts, and gives the causes of the rest.
#include "gate/trial.h"

#include <heapcore/analysis/reach.h>

static uint64_t *find_suspects(const struct hc_trial *trial)
{
	struct hc_analysis *analysis = trial->analysis;
	const struct hc_doubts *doubts = hc_analysis_doubts(analysis);
	size_t count = analysis->heap->count;
	uint64_t *suspects = hc_bitmap_copy(hc_analysis_leaked(analysis), count);

	if (trial->gate->policy.strict) {
		hc_bitmap_unite(suspects, doubts->anchored, count);
	} else {
		hc_bitmap_subtract(suspects, doubts->leaked, count);
		trial->verdict->leaks.doubtful = hc_heap_total(analysis->heap, doubts->leaked);
		trial->verdict->leaks.doubtful_anchored =
			hc_heap_total(analysis->heap, doubts->anchored);
	}
	return suspects;
}

bool hc_trial_judge_leaks(struct hc_trial *trial)
{
	const struct hc_heap *heap = trial->analysis->heap;
	struct hc_leak_totals *totals = &trial->verdict->leaks;
	HC_FREE uint64_t *suspects = find_suspects(trial);

	trial->gate->saw_stacks |= trial->analysis->record != NULL;
	if (trial->gate->rules.count && !hc_trial_suppress(trial, suspects))
		return false;
	// A snapshot does not say what was doubtful, so anchored suspects always count.
	HC_FREE uint64_t *compared = hc_bitmap_create(heap->count);
	if (trial->gate->earlier.count) {
		hc_bitmap_unite(compared, suspects, heap->count);
		hc_bitmap_subtract(compared, hc_analysis_anchored(trial->analysis), heap->count);
		hc_bitmap_subtract(suspects, compared, heap->count);
	}
	totals->counted = hc_heap_total(heap, suspects);
	if (trial->gate->earlier.count && !hc_trial_compare(trial, compared))
		return false;
	return !hc_trial_leaks_fail(trial) || hc_trial_add_causes(trial, suspects);
}
