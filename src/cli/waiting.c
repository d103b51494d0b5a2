#include "cli/waiting.h"

#include <heapcore/util/times.h>

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum {
	POLL_MILLISECONDS = 100
};

static const int caught[] = {SIGINT, SIGTERM};
static struct sigaction earlier[HC_LENGTH(caught)];
static bool is_interrupted;

static void on_interrupt(int number)
{
	(void)number;
	__atomic_store_n(&is_interrupted, true, __ATOMIC_RELAXED);
}

struct hc_waiting hc_waiting_begin(pid_t pid)
{
	struct sigaction action = {.sa_handler = on_interrupt,
				   .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
	HC_FREE char *path = hc_format("/proc/%d", pid);

	__atomic_store_n(&is_interrupted, false, __ATOMIC_RELAXED);
	for (size_t i = 0; i < HC_LENGTH(caught); i++)
		sigaction(caught[i], &action, &earlier[i]);
	return (struct hc_waiting){open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)};
}

enum hc_wait_end hc_wait_until(const struct hc_waiting *waiting, double deadline)
{
	for (;;) {
		double left = (deadline - hc_clock()) * 1000;
		if (__atomic_load_n(&is_interrupted, __ATOMIC_RELAXED))
			return HC_WAIT_INTERRUPTED;
		if (faccessat(waiting->folder, "stat", F_OK, 0))
			return HC_WAIT_PROCESS_ENDED;
		if (left < 1)
			return HC_WAIT_IS_OVER;
		poll(NULL, 0, left < POLL_MILLISECONDS ? (int)left : POLL_MILLISECONDS);
	}
}

void hc_waiting_end(struct hc_waiting *waiting)
{
	for (size_t i = 0; i < HC_LENGTH(caught); i++)
		sigaction(caught[i], &earlier[i], NULL);
	if (waiting->folder >= 0)
		close(waiting->folder);
}
