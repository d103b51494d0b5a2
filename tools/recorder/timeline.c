// SPDX-License-Identifier: MIT
// The time of each block, and a fixed number of moments that tie time to the program's progress.
#include "system.h"

// The precise clock is slow, so a thread reads it only when the coarse one has ticked, or after
// some blocks: few at first, so that short programs have a timeline too.
enum {
	MOST_BLOCKS_PER_READING = 64,
	READINGS_BEFORE_SPARING = 256
};

static uint64_t start_time, moment_step = 1;

void hcr_timeline_start(void)
{
	start_time = hcr_system_time();
}

// The coarse clock lags, so time would step back where a sandbox leaves only that.
static uint64_t elapsed_microseconds(void)
{
	uint64_t now = hcr_system_time(), latest = HCR_LOAD(hcr_header.latest.time);
	uint64_t elapsed = now > start_time ? (now - start_time) / 1000 : 0;

	return elapsed > latest ? elapsed : latest;
}

static bool is_moment_due(uint64_t recorded)
{
	return recorded >= (HCR_LOAD(hcr_header.moment_count) + 1) * HCR_LOAD(moment_step);
}

static void add_moment(struct hcr_moment moment)
{
	struct hcr_moment *moments = hcr_header.moments;

	if (hcr_header.moment_count == HCR_MOST_MOMENTS) {
		for (size_t i = 0; i < HCR_MOST_MOMENTS / 2; i++)
			moments[i] = moments[2 * i + 1];
		HCR_PUBLISH(hcr_header.moment_count, HCR_MOST_MOMENTS / 2);
		HCR_PUBLISH(moment_step, moment_step * 2);
	}
	moments[hcr_header.moment_count] = moment;
	HCR_PUBLISH(hcr_header.moment_count, hcr_header.moment_count + 1);
}

__attribute__((noinline)) static void refresh(struct hcr_thread *thread)
{
	struct hcr_moment now = {elapsed_microseconds(),
				 HCR_ADD(hcr_header.latest.recorded, thread->since_clock)};
	uint64_t spared = now.recorded / READINGS_BEFORE_SPARING;

	HCR_PUBLISH(hcr_header.latest.time, now.time);
	thread->inverted_time = ~now.time;
	thread->since_clock = 0;
	thread->until_clock = spared < MOST_BLOCKS_PER_READING ? spared : MOST_BLOCKS_PER_READING;
	if (is_moment_due(now.recorded)) {
		hcr_lock(HCR_LOCK_TIMELINE);
		if (is_moment_due(now.recorded))
			add_moment(now);
		hcr_unlock(HCR_LOCK_TIMELINE);
	}
	hcr_scrub_deeper();
}

uint64_t hcr_timeline_advance(void)
{
	struct hcr_thread *thread = &hcr_thread;
	uint64_t inverted_tick = ~hcr_system_coarse_time();

	if (++thread->since_clock >= thread->until_clock ||
	    inverted_tick != thread->inverted_tick) {
		thread->inverted_tick = inverted_tick;
		refresh(thread);
	}
	return ~thread->inverted_time;
}
