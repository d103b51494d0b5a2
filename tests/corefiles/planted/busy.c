// Threads that never stop using malloc, and lose nothing. Usage: busy WORKERS stop|handle
//
// With no workers beside the main thread, malloc takes no locks. With `handle`, the
// signal that ends the program first goes to a handler, as a watchdog's often does.
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	SLOTS = 512,
	WARM_UP = 20000
};

// Shared, so that blocks are freed by other threads than the one that took them.
static void *slots[SLOTS];

static void step(unsigned *state)
{
	unsigned roll = rand_r(state) % 1000, way = rand_r(state) % 16;
	unsigned most = roll < 600 ? 120 : roll < 900 ? 1000 : roll < 998 ? 20000 : 400000;
	size_t size = 1 + rand_r(state) % most;
	void **slot = &slots[rand_r(state) % SLOTS], *block;

	if (way == 0)
		block = realloc(__atomic_exchange_n(slot, NULL, __ATOMIC_SEQ_CST), size);
	else if (way == 1)
		block = memalign(64, size);
	else
		block = way == 2 ? calloc(1, size) : malloc(size);
	free(__atomic_exchange_n(slot, block, __ATOMIC_SEQ_CST));
}

static void *churn(void *first_state)
{
	for (unsigned state = (uintptr_t)first_state;;)
		step(&state);
	return NULL;
}

static void raise_again(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

int main(int argc, char **argv)
{
	long workers = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
	unsigned state = getpid();
	pthread_attr_t attributes;
	pthread_t thread;

	if (argc > 2 && !strcmp(argv[2], "handle"))
		sigaction(SIGABRT,
			  &(struct sigaction){.sa_handler = raise_again, .sa_flags = SA_NODEFER},
			  NULL);
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	for (long i = 0; i < workers; i++)
		pthread_create(&thread, &attributes, churn, (void *)(uintptr_t)(state + 1 + i));
	for (int i = 0; i < WARM_UP; i++)
		step(&state);
	// A child says so a little later, when all threads are back at work.
	if (!fork()) {
		usleep(10000);
		_exit(write(STDOUT_FILENO, "ready\n", 6) != 6);
	}
	churn((void *)(uintptr_t)state);
	return 0;
}
