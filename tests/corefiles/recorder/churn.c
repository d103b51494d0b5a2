// Threads swap blocks of all sizes through one array, so that most are freed by another thread.
// Usage: churn ROUNDS. With 0 it is ready at once and never stops. No block is ever lost.
#include "ready.h"

#include <pthread.h>
#include <stdint.h>

enum {
	THREADS = 4,
	SLOTS = 60000
};

static void *slots[SLOTS];
static long rounds;

// Each site has its own sizes modulo 16, so a block under the wrong one shows.
SITE void *make_small(unsigned random)
{
	void *block = malloc(random % 8 * 16 + 1);

	KEEP(block);
	return block;
}

SITE void *make_large(unsigned random)
{
	void *block = malloc(random % 64 * 16 + 2 + (random % 4096 ? 0 : 200000));

	KEEP(block);
	return block;
}

SITE void *remake(void *old, unsigned random)
{
	void *block = realloc(old, random % 32 * 16 + 3);

	KEEP(block);
	return block;
}

static void *work(void *index)
{
	unsigned seed = (uintptr_t)index;

	for (long i = 0; !rounds || i < rounds; i++) {
		void **slot = &slots[rand_r(&seed) % SLOTS];
		unsigned random = rand_r(&seed);
		void *block =
			i % 3 == 0 ? make_small(random)
			: i % 3 == 1
				? make_large(random)
				: remake(__atomic_exchange_n(slot, NULL, __ATOMIC_ACQ_REL), random);
		free(__atomic_exchange_n(slot, block, __ATOMIC_ACQ_REL));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	size_t live = 0;

	CHECK(argc == 2);
	rounds = atol(argv[1]);
	for (uintptr_t i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, work, (void *)i));
	for (size_t i = 0; rounds && i < THREADS; i++)
		pthread_join(threads[i], NULL);
	for (size_t i = 0; rounds && i < SLOTS; i++)
		live += slots[i] != NULL;
	printf("%zu\n", live);
	ready();
}
