// The tracing thread, and the queue of endings between it and the caller.
#include <heapcore/capture/run.h>

#include "capture/dump.h"
#include "capture/spawn.h"
#include "capture/tracer.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

// Each ending that waits holds a file, so the tracer is made to wait beyond this many.
enum {
	QUEUE_SIZE = 64
};

struct hc_run {
	const struct hc_run_options *options;
	pthread_t tracer;
	struct hc_error *start_error;
	sem_t started, filled, vacant;
	struct hc_ending queue[QUEUE_SIZE];
	size_t written, read;
	bool is_over;
};

static void await(sem_t *semaphore)
{
	while (sem_wait(semaphore) && errno == EINTR)
		continue;
}

static void enqueue(void *context, struct hc_ending ending)
{
	struct hc_run *run = context;

	await(&run->vacant);
	run->queue[run->written++ % QUEUE_SIZE] = ending;
	sem_post(&run->filled);
}

static void *trace(void *context)
{
	struct hc_run *run = context;
	pid_t program;
	bool has_started = !(run->start_error = hc_spawn_traced(run->options, &program));

	sem_post(&run->started);
	if (has_started)
		hc_tracer_follow(run->options, program, enqueue, run);
	return NULL;
}

struct hc_error *hc_run_start(const struct hc_run_options *options, struct hc_run **out)
{
	struct hc_dump *trial = NULL;
	struct hc_error *error = hc_proc_check();

	// Better to learn now than after a long run that the core has nowhere to go.
	if (!error)
		error = hc_dump_create(options->save_path, 0, &trial);
	hc_dump_destroy(trial);
	if (error)
		return error;
	struct hc_run *run = HC_NEW(struct hc_run);
	run->options = options;
	sem_init(&run->started, 0, 0);
	sem_init(&run->filled, 0, 0);
	sem_init(&run->vacant, 0, QUEUE_SIZE);
	errno = pthread_create(&run->tracer, NULL, trace, run);
	if (errno) {
		error = hc_error_errno("cannot start a thread");
		free(run);
		return error;
	}
	await(&run->started);
	error = run->start_error;
	run->is_over = error;
	if (error)
		hc_run_destroy(run);
	else
		*out = run;
	return error;
}

bool hc_run_next(struct hc_run *run, struct hc_ending *out)
{
	if (run->is_over)
		return false;
	await(&run->filled);
	*out = run->queue[run->read++ % QUEUE_SIZE];
	sem_post(&run->vacant);
	run->is_over = !out->is_child;
	return true;
}

void hc_run_destroy(struct hc_run *run)
{
	if (!run)
		return;
	for (struct hc_ending ending; hc_run_next(run, &ending);)
		hc_ending_deinit(&ending);
	pthread_join(run->tracer, NULL);
	sem_destroy(&run->started);
	sem_destroy(&run->filled);
	sem_destroy(&run->vacant);
	free(run);
}
