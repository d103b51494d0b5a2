// heartbeat MIB [busy]: four threads fill a heap of that size, then tick. For each line of input it
// prints the longest time, in seconds, for which a thread stood still since the line before.
// With "busy", the threads free and allocate without rest. Nothing is lost.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
	THREADS = 4,
	SLOTS = 512
};

static size_t share;
static int is_busy;
static pthread_barrier_t filled;
static atomic_long longest;

static long microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void *work(void *seed_as_pointer)
{
	unsigned seed = (size_t)seed_as_pointer;
	void *volatile list = NULL, *volatile slots[SLOTS] = {0};

	for (size_t held = 0, size; held < share; held += size + 16) {
		size = 16 + rand_r(&seed) % 240;
		void **block = memset(malloc(size), 'x', size);
		*block = list;
		list = block;
	}
	pthread_barrier_wait(&filled);
	for (long before = microseconds(), now; list; before = now) {
		for (int i = 0; is_busy && i < 100; i++) {
			void *volatile *slot = &slots[rand_r(&seed) % SLOTS];
			free(*slot);
			*slot = malloc(16 + rand_r(&seed) % 3000);
		}
		if (!is_busy)
			usleep(1000);
		now = microseconds();
		if (now - before > longest)
			longest = now - before;
	}
	return NULL;
}

int main(int count, char **arguments)
{
	pthread_t thread;

	share = ((size_t)(count > 1 ? atoi(arguments[1]) : 1) << 20) / THREADS;
	is_busy = count > 2;
	setvbuf(stdout, NULL, _IOLBF, 0);
	pthread_barrier_init(&filled, NULL, THREADS + 1);
	for (size_t i = 0; i < THREADS; i++)
		pthread_create(&thread, NULL, work, (void *)i);
	pthread_barrier_wait(&filled);
	printf("ready %d\n", getpid());
	for (int key; (key = getchar()) != EOF;) {
		usleep(20000);
		if (key == '\n')
			printf("%.6f\n", (double)atomic_exchange(&longest, 0) / 1e6);
	}
	return 0;
}
