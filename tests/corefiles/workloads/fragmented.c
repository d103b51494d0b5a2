/* Four threads each fill an arena with 1000-byte blocks and keep one in 100,
 * including the last, so free() can give nothing back to the kernel.
 *
 * Usage: fragmented [BLOCKS_PER_THREAD]      (2 phases: pinned, after malloc_trim)
 * mallinfo2() is printed on stderr at each phase.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	THREADS = 4,
	KEEP_EVERY = 100
};

struct block {
	struct block *next;
	char payload[992];
};

struct block *survivors[THREADS];
static long blocks_per_thread;
static pthread_barrier_t barrier;

static void *burst(void *arg)
{
	struct block **kept = arg, *all = NULL;

	for (long n = 0; n < blocks_per_thread; n++) {
		struct block *b = malloc(sizeof *b);
		if (!b)
			abort();
		memset(b->payload, 'f', sizeof b->payload);
		b->next = all;
		all = b;
	}
	for (long n = 0; all; n++) {
		struct block *b = all;
		all = b->next;
		if (n % KEEP_EVERY == 0) {
			b->next = *kept;
			*kept = b;
		} else {
			free(b);
		}
	}
	pthread_barrier_wait(&barrier); /* the burst is over */
	pthread_barrier_wait(&barrier); /* the process is ending */
	return NULL;
}

/* Announces a core point and waits for a line; 0 at end of input. */
static int ready(void)
{
	char line[256];
	struct mallinfo2 m = mallinfo2();

	fprintf(stderr, "arena %zu in use %zu free %zu\n", m.arena, m.uordblks, m.fordblks);
	printf("ready %d\n", getpid());
	fflush(stdout);
	return fgets(line, sizeof line, stdin) != NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	blocks_per_thread = argc > 1 ? atol(argv[1]) : 25000;
	pthread_barrier_init(&barrier, NULL, THREADS + 1);
	for (int t = 0; t < THREADS; t++)
		if (pthread_create(&threads[t], NULL, burst, &survivors[t]))
			abort();
	pthread_barrier_wait(&barrier);
	if (ready()) {
		malloc_trim(0);
		ready();
	}
	pthread_barrier_wait(&barrier);
	for (int t = 0; t < THREADS; t++)
		pthread_join(threads[t], NULL);
	return 0;
}
