#include "analysis/problems/finder.h"

struct hc_problem *hc_problem_add(struct hc_problem_finder *finder, enum hc_problem_kind kind,
				  uint64_t bytes, const char *command)
{
	HC_PUSH(&finder->found, {.kind = kind,
				 .is_sure = true,
				 .bytes = bytes,
				 .weight = bytes,
				 .command = command});
	return &HC_LAST(&finder->found);
}

const char *hc_problem_set_subject(struct hc_problem *problem, const char *name)
{
	size_t kept = 0;

	while (name[kept] && kept < HC_LONGEST_SUBJECT)
		kept += HC_MAX(hc_printable_length(name + kept), 1);
	hc_text_printf(&problem->subject, "%.*s%s", (int)kept, name, name[kept] ? "..." : "");
	return hc_text_get(&problem->subject);
}

void hc_problem_set_growth(const struct hc_problem_finder *finder, struct hc_problem *problem,
			   uint64_t growth)
{
	enum {
		MOST_EXTRAPOLATED = 30 // times the length of the series
	};
	const struct hc_diff *diff = finder->request.diff;
	uint64_t rate = HC_MAX(hc_diff_rate(diff, (int64_t)growth), 0);

	problem->growth = growth;
	// A few seconds say little about an hour.
	problem->weight += HC_MIN(rate / MOST_EXTRAPOLATED, growth) * MOST_EXTRAPOLATED;
	hc_text_printf(&problem->headline, " by %s%s",
		       hc_human_size(diff->milliseconds ? rate : growth).text,
		       diff->milliseconds ? " an hour" : "");
}
