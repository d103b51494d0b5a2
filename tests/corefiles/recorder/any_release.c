// Loses blocks in its threads and in main, and forks meanwhile. It uses nothing that an old glibc
// lacks; with ALONE, not even libpthread.
#include "ready.h"

#include <pthread.h>
#include <sys/wait.h>

enum {
	THREADS = 4
};

static void *volatile last;

SITE void lose(int count)
{
	for (int i = 0; i < count; i++) {
		for (int j = 0; j < 100; j++)
			free(malloc(40));
		last = calloc(1, 200);
	}
	last = NULL;
}

#ifndef ALONE
static void *work(void *unused)
{
	lose(100);
	last = NULL;
	return unused;
}
#endif

int main(void)
{
	int status;

#ifndef ALONE
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, NULL);
#endif
	if (!fork()) {
		lose(10);
		_exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
#ifndef ALONE
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
#endif
	lose(50);
	ready();
	return 0;
}
