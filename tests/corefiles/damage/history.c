// `history SEED STEPS THREADS` makes random calls of malloc, calloc, realloc, memalign and free,
// prints "ADDRESS SIZE" for each block that is still in use, and aborts. Threads take turns, and
// free each other's blocks.
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	SLOTS = 600
};

static void *blocks[SLOTS];
static uint64_t dice;
static long steps;
static sem_t done;

static unsigned below(unsigned bound)
{
	dice = dice * 6364136223846793005U + 1442695040888963407U;
	return (unsigned)(dice >> 33) % bound;
}

static size_t any_size(void)
{
	unsigned roll = below(200);

	return 1 + below(roll < 120 ? 128 : roll < 180 ? 1200 : roll < 199 ? 20000 : 400000);
}

// Contents that a careless walker would take for headers, links and overflows.
static void fill(size_t *block, size_t size)
{
	size_t words[] = {
		0, 0x21, 0x41, 0x90, (size_t)0x4141414141414141, (size_t)blocks[below(SLOTS)]};
	size_t word = words[below(6)], count = below(3) ? size / sizeof(size_t) : 0;

	for (size_t i = 0; i < count; i++)
		block[i] = word;
}

static void take_step(void)
{
	void **slot = &blocks[below(SLOTS)];
	size_t size = any_size();
	unsigned roll = below(10);

	if (*slot && roll < 7) {
		free(*slot);
		*slot = NULL;
		return;
	}
	if (*slot)
		*slot = realloc(*slot, size);
	else
		*slot = roll < 7   ? malloc(size)
			: roll < 8 ? calloc(1, size)
				   : memalign(16U << below(10), size);
	if (!*slot)
		_exit(1);
	fill(*slot, size);
	if (!below(2000))
		malloc_trim(0);
}

static void *work(void *stays)
{
	for (long i = 0; i < steps; i++)
		take_step();
	sem_post(&done);
	if (stays)
		pause();
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;
	dice = strtoul(argv[1], NULL, 10);
	steps = strtol(argv[2], NULL, 10);
	sem_init(&done, 0, 0);
	for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
		pthread_t thread;
		pthread_attr_t attributes;
		pthread_attr_init(&attributes);
		pthread_attr_setstacksize(&attributes, 256 << 10);
		pthread_create(&thread, &attributes, work, left % 2 ? &done : NULL);
		sem_wait(&done);
		if (left % 2 == 0)
			pthread_join(thread, NULL);
	}
	work(NULL);
	for (int i = 0; i < SLOTS; i++) {
		char line[64]; // printf would call malloc
		int count = snprintf(line, sizeof(line), "%lx %zx\n", (unsigned long)blocks[i],
				     malloc_usable_size(blocks[i]));
		if (blocks[i] && write(STDOUT_FILENO, line, count) != count)
			return 1;
	}
	abort();
}
