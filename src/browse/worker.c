#include "browse/worker.h"

#include <heapcore/util/work.h>

#include <sys/eventfd.h>
#include <unistd.h>

struct hc_error *hc_worker_init(struct hc_worker *worker, const struct hc_browse_source *source)
{
	*worker = (struct hc_worker){.source = source,
				     .done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
	return worker->done < 0 ? hc_error_errno("cannot start the view") : NULL;
}

void hc_worker_deinit(struct hc_worker *worker)
{
	if (worker->job) {
		hc_set_cancelled(true);
		pthread_join(worker->thread, NULL);
		hc_set_cancelled(false);
	}
	if (worker->done >= 0)
		close(worker->done);
	free(worker->explanation.chars);
	hc_browse_model_destroy(worker->model);
	hc_error_destroy(worker->error);
}

static void *work(void *context)
{
	struct hc_worker *worker = context;
	const struct hc_browse_source *source = worker->source;

	if (worker->job == HC_JOB_EXPLAIN)
		source->explain(source->context, worker->row, &worker->explanation);
	else
		worker->error = source->refresh(source->context, &worker->model);
	eventfd_write(worker->done, 1);
	return NULL;
}

void hc_worker_start(struct hc_worker *worker, enum hc_job job, const struct hc_browse_row *row)
{
	worker->job = job;
	worker->row = row;
	hc_text_truncate(&worker->explanation, 0);
	// Without a thread to spare, the caller finds no job under way, and asks again.
	if (pthread_create(&worker->thread, NULL, work, worker))
		worker->job = HC_JOB_NONE;
}

enum hc_job hc_worker_collect(struct hc_worker *worker)
{
	enum hc_job job = worker->job;

	if (!job || eventfd_read(worker->done, &(eventfd_t){0}))
		return HC_JOB_NONE;
	pthread_join(worker->thread, NULL);
	worker->job = HC_JOB_NONE;
	return job;
}
