#include "capture/pause.h"

#include <errno.h>

struct errand {
	struct hc_error *(*job)(void *context);
	void *context;
	struct hc_error *error;
};

struct hc_error *hc_pause_begin(struct hc_pause *pause, pid_t pid, enum hc_freeze how,
				double seconds, struct hc_disturbed_calls *calls)
{
	*pause = (struct hc_pause){.mender.disturbed = calls};
	hc_limit_begin(&pause->limit, seconds);
	return hc_freeze(pid, (struct hc_freezer){how, &pause->limit, &pause->mender},
			 &pause->threads);
}

static void *run_errand(void *argument)
{
	struct errand *errand = argument;

	errand->error = errand->job(errand->context);
	return NULL;
}

struct hc_error *hc_pause_run(struct hc_pause *pause, struct hc_error *(*job)(void *context),
			      void *context)
{
	struct errand errand = {job, context, NULL};
	pthread_t runner;

	if (!pause)
		return job(context);
	errno = pthread_create(&runner, NULL, run_errand, &errand);
	if (errno)
		return hc_error_errno("cannot start a thread");
	while (!hc_capture_join_briefly(runner))
		if (hc_limit_is_reached(&pause->limit))
			hc_pause_end(pause);
	if (!pause->has_ended)
		return errand.error;
	hc_error_destroy(errand.error);
	return hc_limit_error(&pause->limit);
}

void hc_pause_end(struct hc_pause *pause)
{
	if (pause->has_ended)
		return;
	HC_EACH(tid, &pause->threads)
		hc_freeze_release(*tid, &pause->mender);
	pause->has_ended = true;
	pause->length = hc_clock() - pause->limit.start;
	pause->was_suspended = hc_limit_end();
}

void hc_pause_deinit(struct hc_pause *pause)
{
	hc_mender_deinit(&pause->mender);
	free(pause->threads.items);
}
