// Ends in the way that its first argument names. Every block stays reachable, unless the second
// argument is "lose": then the last process loses 24 bytes first.
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;
static void *volatile kept;
static sem_t parked;

static __attribute__((noinline)) void maybe_lose(void)
{
	if (arguments[2] && !strcmp(arguments[2], "lose")) {
		kept = calloc(1, 24);
		kept = NULL;
	}
}

static void *park(void *unused)
{
	void *volatile mine = malloc(100);

	sem_post(&parked);
	while (mine)
		pause();
	return unused;
}

static pthread_t start(void *(*body)(void *))
{
	pthread_t thread;

	pthread_create(&thread, NULL, body, NULL);
	return thread;
}

static void park_threads(int count)
{
	for (int i = 0; i < count; i++) {
		start(park);
		sem_wait(&parked);
	}
}

static void *lose_and_exit(void *unused)
{
	(void)unused;
	maybe_lose();
	exit(0);
}

static void *outlive_main(void *unused)
{
	usleep(30000);
	maybe_lose();
	return unused;
}

static void *execute(void *unused)
{
	int repeats = !strcmp(arguments[1], "executes_forever");

	execl(arguments[0], arguments[0], repeats ? arguments[1] : "return", arguments[2], NULL);
	return unused;
}

static void *do_nothing(void *unused)
{
	return unused;
}

static void *churn_threads(void *unused)
{
	for (int i = 0; i < 200; i++)
		pthread_join(start(do_nothing), NULL);
	return unused;
}

static void free_kept(void)
{
	free(kept);
	kept = NULL;
}

static void exit_in_handler(int number)
{
	(void)number;
	_exit(0);
}

static int spawn(char *program)
{
	char *command[] = {program, "return", arguments[2], NULL};
	pid_t child;

	if (!posix_spawn(&child, program, NULL, NULL, command, environ))
		wait(NULL);
	return 0;
}

static int is(const char *way)
{
	return !strcmp(arguments[1], way);
}

static int end_in_other_task(void)
{
	if (is("thread_exits"))
		pthread_join(start(lose_and_exit), NULL);
	if (is("main_leaves_first")) {
		start(outlive_main);
		pthread_exit(NULL);
	}
	if (is("exec"))
		execute(NULL);
	if (is("thread_execs") || is("executes_forever")) {
		park_threads(30);
		pthread_join(start(execute), NULL);
	}
	if (is("spawn") || is("failed_spawn"))
		return spawn(is("spawn") ? arguments[0] : "/nonexistent");
	if (!is("fork") && !is("daemon"))
		return -1;
	pid_t child = fork();
	if (!child && is("fork"))
		lose_and_exit(NULL);
	if (!child) {
		close(STDOUT_FILENO);
		close(STDERR_FILENO);
		// It is captured asleep, where a stale register or stack word can hide the last
		// block.
		for (int i = 0; i < 8; i++)
			maybe_lose();
		_exit(sleep(20));
	}
	if (is("fork"))
		wait(NULL);
	else
		fprintf(stderr, "daemon %d\n", child);
	return 0;
}

int main(int count, char **given)
{
	arguments = given;
	sem_init(&parked, 0, 0);
	if (count < 2)
		return 2;
	if (!end_in_other_task())
		return 0;
	if (is("threads") || is("crash"))
		park_threads(8);
	if (is("thread_churn")) {
		pthread_t other = start(churn_threads);
		churn_threads(NULL);
		pthread_join(other, NULL);
	}
	maybe_lose();
	kept = malloc(50);
	if (is("handler_frees"))
		atexit(free_kept);
	if (is("exit"))
		exit(0);
	if (is("_exit"))
		_exit(0);
	if (is("quick_exit"))
		quick_exit(0);
	if (is("raw_exit"))
		syscall(SYS_exit, 0);
	if (is("signal_handler")) {
		signal(SIGUSR1, exit_in_handler);
		raise(SIGUSR1);
	}
	if (is("crash"))
		*(volatile int *)(size_t)(count * 8) = 0;
	if (is("double_free")) {
		free(kept);
		free(kept);
	}
	if (is("abort"))
		abort();
	if (is("killed"))
		raise(SIGKILL);
	return is("fail") ? 42 : 0;
}
