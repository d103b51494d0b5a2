// Says when a paused process must go on: its time is up, or heapcore has been told to stop or end.
#pragma once

#include <heapcore/util/error.h>

struct hc_limit {
	double seconds, start;
};

// Until hc_limit_end(), the signals that would stop or end heapcore only reach the limit.
// One limit at a time.
void hc_limit_begin(struct hc_limit *limit, double seconds);
// Lets such a signal take its course. True if it was one that stopped heapcore for a while.
bool hc_limit_end(void);

// For any thread. NULL stands for a process that is ending, whose capture can only be cancelled.
bool hc_limit_is_reached(const struct hc_limit *limit);
// NULL until it is reached.
struct hc_error *hc_limit_error(const struct hc_limit *limit);
