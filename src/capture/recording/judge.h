// Says whether a stopped thread may be borrowed to load a library, or may stand by meanwhile.
#pragma once

#include "capture/recording/stack_walk.h"

enum hc_standing {
	HC_STANDS_ASIDE,   // it holds nothing that loading needs, as far as can be told
	HC_MAY_HOLD_LOCKS, // it runs in the C library or the allocator, and had better move on
	HC_MUST_MOVE_ON,   // it is forking, or within the bytes that a jump will replace
};

struct hc_thread_verdict {
	enum hc_standing standing;
	bool is_waiting;      // in a system call, so letting it run changes nothing
	const char *obstacle; // to borrowing it, such as "in a signal handler"; NULL for none
};

struct hc_judge;

// The survey must be complete, and outlive it.
struct hc_judge *hc_judge_create(const struct hc_survey *survey);
void hc_judge_destroy(struct hc_judge *judge);
HC_DEFINE_AUTO(hc_judge)
struct hc_thread_verdict hc_judge_thread(struct hc_judge *judge, pid_t tid);
