// Tells when a thread fell asleep. An interrupted epoll_wait does not say how much of its timeout
// is left, but the scheduler knows when the thread last ran, until the thread is woken.
#pragma once

#include <heapcore/util/map.h>

#include <sys/types.h>

struct hc_sleep {
	double last_ran; // on the scheduler's clock, which each processor has for itself
	uint64_t switches;
	int processor;
};

struct hc_clock_offset {
	double seconds;
	bool is_known;
};

// All zeros is an empty one.
struct hc_sleeps {
	HC_VEC(struct hc_sleep) observed;
	struct hc_map by_tid;
	struct hc_clock_offset *offsets; // by processor
};
void hc_sleeps_deinit(struct hc_sleeps *sleeps);

// Just before the thread is interrupted.
void hc_sleeps_observe(struct hc_sleeps *sleeps, pid_t tid);
// Once it has stopped: the time on hc_clock() since which it had slept, or a later one.
// False where that is unknown.
bool hc_sleeps_start(struct hc_sleeps *sleeps, pid_t tid, double *start);
