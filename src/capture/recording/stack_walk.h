// Unwinds the stopped threads of an x86-64 process, by .eh_frame alone.
#pragma once

#include "capture/recording/registers.h"
#include "capture/recording/survey.h"

struct hc_walked_frame {
	uint64_t pc;	     // within the instruction that runs or calls
	bool is_interrupted; // the innermost frame, or one that a signal handler interrupted
};

struct hc_walked_stack {
	HC_VEC(struct hc_walked_frame) frames; // innermost first
	bool is_whole;			       // it ended where the unwind information says so
};

struct hc_stack_walker;

// Opens the files beforehand, to keep the pause short. The survey must outlive it.
struct hc_stack_walker *hc_stack_walker_create(const struct hc_survey *survey);
void hc_stack_walker_destroy(struct hc_stack_walker *walker);
HC_DEFINE_AUTO(hc_stack_walker)
// Replaces the contents of `out`, which has at least one frame afterwards.
void hc_stack_walk(struct hc_stack_walker *walker, const struct hc_x86_registers *registers,
		   struct hc_walked_stack *out);
