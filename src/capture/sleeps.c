#include "capture/sleeps.h"

#include "capture/proc.h"

#include <sched.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *value_of(const char *text, const char *label)
{
	const char *line = strstr(text, label), *colon = line ? strchr(line, ':') : NULL;

	return colon ? colon + 1 : "";
}

static bool read_schedule(pid_t tid, struct hc_sleep *out)
{
	HC_AUTO_TEXT contents = {0};

	if (!hc_proc_read(tid, "sched", &contents))
		return false;
	out->last_ran = strtod(value_of(hc_text_get(&contents), "\nse.exec_start"), NULL) / 1000;
	out->switches = strtoull(value_of(hc_text_get(&contents), "\nnr_switches"), NULL, 10);
	return out->last_ran > 0; // it is 0 for a thread that was moved to another processor
}

void hc_sleeps_observe(struct hc_sleeps *sleeps, pid_t tid)
{
	struct hc_sleep sleep;

	if (!read_schedule(tid, &sleep))
		return;
	sleep.processor = hc_proc_processor(tid);
	if (sleep.processor < 0 || sleep.processor >= CPU_SETSIZE)
		return;
	*hc_map_at(&sleeps->by_tid, tid) = sleeps->observed.count;
	HC_PUSH(&sleeps->observed, sleep);
}

// How far hc_clock() is ahead of a processor's own clock. That clock leaves out the time
// of interrupts and of other guests, so it can be read only by running there.
static bool find_clock_offset(int processor, double *offset)
{
	cpu_set_t allowed, only;
	struct hc_sleep own;
	struct timespec used;

	CPU_ZERO(&only);
	CPU_SET(processor, &only);
	if (sched_getaffinity(0, sizeof(allowed), &allowed) ||
	    sched_setaffinity(0, sizeof(only), &only))
		return false;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used); // brings this thread's figures up to date
	bool is_known = read_schedule(gettid(), &own);
	*offset = is_known ? hc_clock() - own.last_ran : 0;
	sched_setaffinity(0, sizeof(allowed), &allowed);
	return is_known;
}

bool hc_sleeps_start(struct hc_sleeps *sleeps, pid_t tid, double *start)
{
	const uint64_t *index = hc_map_find(&sleeps->by_tid, tid);
	const struct hc_sleep *sleep = index ? &sleeps->observed.items[*index] : NULL;
	struct hc_sleep now = {0};

	// With any switch but the one into the stop, it may be in another call by now.
	if (!sleep || !read_schedule(tid, &now) || now.switches != sleep->switches + 1)
		return false;
	if (!sleeps->offsets)
		sleeps->offsets = hc_alloc(CPU_SETSIZE, sizeof(*sleeps->offsets));
	struct hc_clock_offset *offset = &sleeps->offsets[sleep->processor];
	if (!offset->is_known)
		offset->is_known = find_clock_offset(sleep->processor, &offset->seconds);
	*start = sleep->last_ran + offset->seconds;
	return offset->is_known;
}

void hc_sleeps_deinit(struct hc_sleeps *sleeps)
{
	free(sleeps->observed.items);
	free(sleeps->offsets);
	hc_map_deinit(&sleeps->by_tid);
}
