// Starts and ends threads and sends itself signals without rest. At the end of its input it exits
// in the midst of that, with status 0 unless a signal went missing.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static __thread volatile sig_atomic_t received;

static void count(int number)
{
	(void)number;
	received++;
}

static void *signal_self(void *unused)
{
	void *volatile mine = unused;

	for (int sent = 1; sent <= 20; sent++) {
		raise(SIGUSR1);
		if (received != sent)
			_exit(1);
	}
	return mine;
}

static void *start_threads(void *unused)
{
	for (pthread_t thread; !pthread_create(&thread, NULL, signal_self, NULL);)
		pthread_join(thread, NULL);
	return unused;
}

int main(void)
{
	pthread_t thread;

	signal(SIGUSR1, count);
	for (int i = 0; i < 3; i++)
		pthread_create(&thread, NULL, start_threads, NULL);
	usleep(10000);
	dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	while (getchar() != EOF)
		continue;
	return 0;
}
