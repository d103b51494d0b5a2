// Waits beside a running process. Ctrl-C ends the wait rather than heapcore, so that it can still
// answer with what it has.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct hc_waiting {
	int folder; // the process's own in /proc, which no later process with its id shares
};

enum hc_wait_end {
	HC_WAIT_IS_OVER,
	HC_WAIT_INTERRUPTED, // by SIGINT or SIGTERM, at any time since hc_waiting_begin()
	HC_WAIT_PROCESS_ENDED
};

// Catches the first SIGINT and the first SIGTERM; a second one ends heapcore. One at a time.
struct hc_waiting hc_waiting_begin(pid_t pid);
// `deadline` is by hc_clock(), and may have passed.
enum hc_wait_end hc_wait_until(const struct hc_waiting *waiting, double deadline);
void hc_waiting_end(struct hc_waiting *waiting);
