// What the files of this folder share.
#pragma once

#include <heapcore/analysis/memory.h>
#include <heapcore/analysis/problems.h>

enum {
	HC_LONGEST_SUBJECT = 120
};

struct hc_problem_finder {
	struct hc_analysis *analysis;
	struct hc_problem_request request;
	const struct hc_memory *memory;
	const struct hc_ownership *ownership; // NULL in the brief form
	hc_problems found;
};

// Sure, and ranked by its bytes. The pointer lasts until the next addition.
struct hc_problem *hc_problem_add(struct hc_problem_finder *finder, enum hc_problem_kind kind,
				  uint64_t bytes, const char *command);
// Sets the subject, cut short where need be, and returns it.
const char *hc_problem_set_subject(struct hc_problem *problem, const char *name);
// Sets the growth, and raises the weight by its rate. Appends " by 38.4 MB an hour" to the
// headline, or " by 2.1 MB" where the snapshots have no times.
void hc_problem_set_growth(const struct hc_problem_finder *finder, struct hc_problem *problem,
			   uint64_t growth);

// growing.c
void hc_find_growth_problems(struct hc_problem_finder *finder);
// standing.c: what one core shows.
void hc_find_standing_problems(struct hc_problem_finder *finder);
