// What is wrong with a process's memory, the worst first, for the first screen of an answer.
//
// A crash, corruption and gaps in the core come first, since they qualify all else. The rest go by
// their bytes. What leaks or grows counts with up to a further hour of that, where the snapshots
// have times. What may be no fault at all, as the largest owner, counts with a twentieth of its
// bytes.
#pragma once

#include <heapcore/analysis/diff.h>
#include <heapcore/analysis/leaks.h>
#include <heapcore/analysis/ownership.h>

enum hc_problem_kind {
	HC_PROBLEM_CRASH,
	HC_PROBLEM_CORRUPTION,
	HC_PROBLEM_UNKNOWN, // the core does not allow an answer
	HC_PROBLEM_GROWTH,
	HC_PROBLEM_LEAK,
	HC_PROBLEM_FRAGMENTATION,
	HC_PROBLEM_THREADS, // that were never joined
	HC_PROBLEM_DOUBTFUL,
	HC_PROBLEM_MAPPINGS, // outside malloc
	HC_PROBLEM_OWNER,
};
// As JSON has it.
const char *hc_problem_kind_name(enum hc_problem_kind kind);

// The texts have names, but none of the process's data.
struct hc_problem {
	enum hc_problem_kind kind;
	bool is_sure;
	uint64_t bytes;	 // for growth, what was gained
	uint64_t growth; // over the series of snapshots, if there is one
	uint64_t weight; // what it is ranked by

	struct hc_text subject;	       // its cause or owner, as the headline has it; may be empty
	struct hc_text headline;       // one line, without a full stop
	struct hc_text detail;	       // whole sentences; may be empty
	struct hc_text advice;	       // likewise, in one line or several
	const char *command;	       // that tells more
	const struct hc_cause *cause;  // the largest, of what is lost or doubtful
	const struct hc_diff_row *row; // that grew the most
};
typedef HC_VEC(struct hc_problem) hc_problems;

struct hc_problem_request {
	bool is_brief; // leaves out all that takes marking the heap
	bool leaks_are_sure;
	const struct hc_diff *diff; // may be NULL
	bool diff_has_gaps;	    // an earlier snapshot cannot be trusted
};

// Borrows from the analysis and the diff. Incomplete once cancelled.
hc_problems hc_problems_find(struct hc_analysis *analysis, struct hc_problem_request request);
void hc_problems_deinit(hc_problems *problems);
#define HC_AUTO_PROBLEMS __attribute__((cleanup(hc_problems_deinit))) hc_problems

// Where the most memory accumulates; NULL where nothing is anchored.
const struct hc_owner *hc_largest_owner(const struct hc_ownership *ownership);
