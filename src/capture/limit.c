#include "capture/limit.h"

#include "capture/proc.h"

#include <heapcore/util/work.h>

#include <signal.h>
#include <stdatomic.h>

static const int deferred[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

static struct sigaction earlier[HC_LENGTH(deferred)];
static atomic_uint received; // bit N for signal N

static void defer(int number)
{
	received |= 1U << number;
}

void hc_limit_begin(struct hc_limit *limit, double seconds)
{
	struct sigaction action = {.sa_handler = defer, .sa_flags = SA_RESTART};

	received = 0;
	for (size_t i = 0; i < HC_LENGTH(deferred); i++)
		if (!sigaction(deferred[i], NULL, &earlier[i]) && earlier[i].sa_handler != SIG_IGN)
			sigaction(deferred[i], &action, NULL);
	*limit = (struct hc_limit){seconds, hc_clock()};
}

bool hc_limit_end(void)
{
	for (size_t i = 0; i < HC_LENGTH(deferred); i++)
		sigaction(deferred[i], &earlier[i], NULL);
	for (size_t i = 0; i < HC_LENGTH(deferred); i++)
		if (received >> deferred[i] & 1)
			raise(deferred[i]);
	return received & (1U << SIGTSTP | 1U << SIGTTIN | 1U << SIGTTOU);
}

bool hc_limit_is_reached(const struct hc_limit *limit)
{
	return hc_cancelled() ||
	       (limit && (received || hc_clock() - limit->start > limit->seconds));
}

struct hc_error *hc_limit_error(const struct hc_limit *limit)
{
	if (!hc_limit_is_reached(limit))
		return NULL;
	if (!limit || hc_cancelled() || received)
		return hc_error_cancelled();
	return hc_error_new(
		"it could not be copied in a pause of %g s, and goes on; allow a longer "
		"one with --max-pause",
		limit->seconds);
}
