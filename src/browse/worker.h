// Runs the source's slow functions on another thread, one job at a time.
#pragma once

#include <heapcore/browse/browse.h>

#include <pthread.h>

enum hc_job {
	HC_JOB_NONE,
	HC_JOB_EXPLAIN,
	HC_JOB_REFRESH
};

struct hc_worker {
	const struct hc_browse_source *source;
	int done; // can be read once the job has finished
	enum hc_job job;
	pthread_t thread;

	// The job's, until hc_worker_collect() has named it. The caller then takes what it wants.
	const struct hc_browse_row *row;
	struct hc_text explanation;
	struct hc_browse_model *model;
	struct hc_error *error;
};

struct hc_error *hc_worker_init(struct hc_worker *worker, const struct hc_browse_source *source);
// Cancels the job under way, and waits for it.
void hc_worker_deinit(struct hc_worker *worker);

// Only where there is no job. `row` is for HC_JOB_EXPLAIN.
void hc_worker_start(struct hc_worker *worker, enum hc_job job, const struct hc_browse_row *row);
// The job that has just finished, if one has. It does not wait.
enum hc_job hc_worker_collect(struct hc_worker *worker);
