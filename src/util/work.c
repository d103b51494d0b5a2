#include <heapcore/util/work.h>

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

// Tasks keep their work lists on the heap, and thread stacks count against RLIMIT_DATA.
enum {
	WORKER_STACK = 1 << 20
};

static atomic_uint thread_count;
static atomic_bool is_cancelled;
static _Atomic(const char *) progress_phase;
static atomic_uint_fast64_t progress_total, progress_done;

void hc_set_threads(unsigned count)
{
	thread_count = HC_MIN(count, HC_MAX_THREADS);
}

unsigned hc_threads(void)
{
	cpu_set_t allowed;

	if (!thread_count)
		hc_set_threads(
			sched_getaffinity(0, sizeof(allowed), &allowed) ? 1 : CPU_COUNT(&allowed));
	return thread_count;
}

struct loop {
	void (*task)(void *context, size_t index, unsigned worker);
	void *context;
	size_t count;
	atomic_size_t next_index;
	atomic_uint next_worker;
};

static void *work_on(void *argument)
{
	struct loop *loop = argument;
	unsigned worker = loop->next_worker++;

	for (size_t index; !hc_cancelled() && (index = loop->next_index++) < loop->count;)
		loop->task(loop->context, index, worker);
	return NULL;
}

void hc_parallel(size_t count, void (*task)(void *context, size_t index, unsigned worker),
		 void *context)
{
	struct loop loop = {.task = task, .context = context, .count = count};
	pthread_t helpers[HC_MAX_THREADS];
	pthread_attr_t attributes;
	unsigned started = 0;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, WORKER_STACK);
	// A thread that cannot be started only leaves more for the others.
	while (started + 1 < HC_MIN(hc_threads(), count) &&
	       !pthread_create(&helpers[started], &attributes, work_on, &loop))
		started++;
	pthread_attr_destroy(&attributes);
	work_on(&loop);
	while (started)
		pthread_join(helpers[--started], NULL);
}

enum {
	PART = 1 << 16
};

struct parts {
	void (*task)(void *context, size_t from, size_t to);
	void *context;
	size_t count;
};

static void run_part(void *context, size_t index, unsigned worker)
{
	const struct parts *parts = context;

	(void)worker;
	parts->task(parts->context, index * PART, HC_MIN((index + 1) * PART, parts->count));
}

void hc_parallel_parts(size_t count, void (*task)(void *context, size_t from, size_t to),
		       void *context)
{
	hc_parallel((count + PART - 1) / PART, run_part, &(struct parts){task, context, count});
}

void hc_set_cancelled(bool cancelled)
{
	is_cancelled = cancelled;
}

bool hc_cancelled(void)
{
	return atomic_load_explicit(&is_cancelled, memory_order_relaxed);
}

void hc_progress_begin(const char *phase, uint64_t total)
{
	progress_done = 0;
	progress_total = total;
	progress_phase = phase;
}

void hc_progress_add(uint64_t done)
{
	if (done)
		atomic_fetch_add_explicit(&progress_done, done, memory_order_relaxed);
}

const char *hc_progress_read(int *percent)
{
	uint64_t total = progress_total, done = progress_done;

	*percent = total ? (int)(100.0 * (double)HC_MIN(done, total) / (double)total) : -1;
	return progress_phase;
}
