// The search behind provenance.h.
#pragma once

#include "code/candidates.h"
#include "code/rewind.h"

enum {
	HC_LONGEST_TRAIL = 64 // operations
};

struct hc_backtracker {
	struct hc_bodies bodies;
	const hc_calls *calls;

	// Of the question under way.
	HC_VEC(struct hc_moment *) kept;
	long budget;
	const struct hc_op *trail[HC_LONGEST_TRAIL];
	unsigned depth, read_depth;
	unsigned dead_ends; // ways that could be neither followed nor ruled out
	// Where this is set, the search ends at the entry of such a function, and notes what that
	// says of its first argument.
	const struct hc_callee_test *watched;
	hc_u64s arguments;
	unsigned loops; // times that a loop was found to advance a value
};

// What a call is hoped to lead to.
struct hc_goal {
	struct hc_callee_test test;
	bool accepts_unknown; // where no call does, one whose target is lost counts
};
typedef HC_VEC(struct hc_moment) hc_moments;

// Starts a question, with a fresh budget.
void hc_backtracker_begin(struct hc_backtracker *tracker);
// Appends what the holder may have had. `expected` may be NULL.
void hc_backtrack_holder(struct hc_backtracker *tracker, const struct hc_moment *moment,
			 struct hc_holder holder, const uint64_t *expected,
			 struct hc_provenances *out);
// The same for the sum of the operation at the moment, cut to `width` bytes.
void hc_backtrack_sum(struct hc_backtracker *tracker, const struct hc_moment *moment,
		      unsigned width, const uint64_t *expected, struct hc_provenances *out);
// Appends the calls and jumps by which the frame's call may have come to the goal.
void hc_backtrack_ways(struct hc_backtracker *tracker, size_t frame, const struct hc_goal *goal,
		       hc_moments *out);
