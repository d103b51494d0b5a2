#include "analysis/snapshot/timing.h"

#include <heapcore/util/times.h>

// A program may be rebuilt or renamed between two snapshots, but hardly both.
static bool are_different_programs(const struct hc_snapshot *a, const struct hc_snapshot *b)
{
	return *a->moment.program && *b->moment.program &&
	       strcmp(a->moment.program, b->moment.program) != 0 &&
	       (!*a->build || strcmp(a->build, b->build) != 0);
}

static void find_mismatch(struct hc_diff *diff, const struct hc_snapshot *const *snapshots)
{
	const struct hc_snapshot *last = snapshots[diff->snapshot_count - 1];

	for (size_t i = 0; i < diff->snapshot_count && !diff->mismatch; i++) {
		if (!are_different_programs(snapshots[i], last))
			continue;
		HC_FREE char *sentence = hc_format(
			"these are different programs, so comparing them may mean little: %s is "
			"of %s, and %s is of %s",
			hc_base_name(snapshots[i]->moment.source), snapshots[i]->moment.program,
			hc_base_name(last->moment.source), last->moment.program);
		diff->mismatch = hc_names_intern(&diff->strings, sentence);
	}
}

static void find_span(struct hc_diff *diff)
{
	const struct hc_moment *first = diff->moments, *last = first + diff->snapshot_count - 1;
	bool has_file_date = false, is_in_order = true;

	for (const struct hc_moment *moment = first; moment <= last; moment++) {
		if (!moment->taken_at || !moment->pid || moment->pid != first->pid ||
		    strcmp(moment->program, first->program) != 0)
			return;
		has_file_date |= moment->is_file_date;
		is_in_order &= moment == first || moment->taken_at >= moment[-1].taken_at;
	}
	if (!is_in_order) {
		hc_names_add(&diff->notes,
			     "by their dates, the files are not in order, so there are "
			     "no rates; name the oldest first");
		return;
	}
	diff->milliseconds = last->taken_at - first->taken_at;
	if (has_file_date && diff->milliseconds)
		hc_names_add(&diff->notes,
			     "times and rates rest on the dates of the core files, and "
			     "are wrong if copying has changed those");
}

void hc_diff_add_timing(struct hc_diff *diff, const struct hc_snapshot *const *snapshots)
{
	diff->moments = hc_alloc(diff->snapshot_count, sizeof(*diff->moments));
	for (size_t i = 0; i < diff->snapshot_count; i++) {
		struct hc_moment *moment = &diff->moments[i];
		*moment = snapshots[i]->moment;
		moment->source = hc_names_intern(&diff->strings, moment->source);
		moment->program = hc_names_intern(&diff->strings, moment->program);
	}
	find_mismatch(diff, snapshots);
	find_span(diff);
}

int64_t hc_diff_rate(const struct hc_diff *diff, int64_t change)
{
	return hc_per_hour(change, diff->milliseconds);
}
