#include <heapcore/output/status.h>

#include <heapcore/output/out.h>
#include <heapcore/util/work.h>

#include <pthread.h>
#include <signal.h>
#include <time.h>

enum {
	TICK_NANOSECONDS = 100 * 1000 * 1000,
	TICKS_BEFORE_SHOWING = 10
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t stopped;
	pthread_t painter;
	bool is_allowed, is_running, is_drawn, is_held;
	struct hc_text held;
} status = {.lock = PTHREAD_MUTEX_INITIALIZER, .stopped = PTHREAD_COND_INITIALIZER};

static void wipe(void)
{
	if (status.is_drawn)
		fputs("\r\033[K", stderr);
	status.is_drawn = false;
}

static void draw(unsigned ticks)
{
	int percent;
	const char *phase = hc_progress_read(&percent);

	if (percent < 0)
		fprintf(stderr, "\r%s... (%u s)\033[K", phase, ticks / 10);
	else
		fprintf(stderr, "\r%s... %d%% (%u s)\033[K", phase, percent, ticks / 10);
	status.is_drawn = true;
}

static void *paint(void *unused)
{
	struct timespec until;

	pthread_mutex_lock(&status.lock);
	for (unsigned ticks = 0; status.is_running; ticks++) {
		if (ticks >= TICKS_BEFORE_SHOWING)
			draw(ticks);
		clock_gettime(CLOCK_REALTIME, &until);
		until.tv_nsec += TICK_NANOSECONDS;
		until.tv_sec += until.tv_nsec / 1000000000;
		until.tv_nsec %= 1000000000;
		pthread_cond_timedwait(&status.stopped, &status.lock, &until);
	}
	wipe();
	pthread_mutex_unlock(&status.lock);
	return unused;
}

void hc_status_allow_progress(void)
{
	status.is_allowed = true;
}

void hc_status_show(void)
{
	sigset_t all, before;

	if (!status.is_allowed || status.is_running || status.is_held)
		return;
	hc_progress_begin("working", 0);
	// Signals are for the thread that they should interrupt.
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_mutex_lock(&status.lock);
	status.is_running = !pthread_create(&status.painter, NULL, paint, NULL);
	pthread_mutex_unlock(&status.lock);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void hc_status_hide(void)
{
	if (!status.is_running)
		return;
	pthread_mutex_lock(&status.lock);
	status.is_running = false;
	pthread_cond_signal(&status.stopped);
	pthread_mutex_unlock(&status.lock);
	pthread_join(status.painter, NULL);
}

void hc_status_hold(void)
{
	hc_status_hide();
	status.is_held = true;
}

void hc_status_release(void)
{
	HC_FREE char *held = hc_text_take(&status.held);

	status.is_held = false;
	fputs(held, stderr);
}

void hc_status_say(const char *label, const char *format, ...)
{
	HC_AUTO_TEXT escaped = {0};
	va_list args;

	va_start(args, format);
	HC_FREE char *text = hc_vformat(format, args);
	va_end(args);
	hc_escape(text, &escaped);
	pthread_mutex_lock(&status.lock);
	wipe();
	HC_FREE char *line = hc_format("heapcore: %s%s%s\n", label ? label : "", label ? ": " : "",
				       hc_text_get(&escaped));
	if (status.is_held)
		hc_text_add(&status.held, line);
	else
		fputs(line, stderr);
	pthread_mutex_unlock(&status.lock);
}
