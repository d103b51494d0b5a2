// Does one thing for each letter that it reads, and then prints a line.
// Usage: obedient [PLACE]   With a place, it first waits there for one letter.
#include "confine.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>
#include <wchar.h>

#define APART __attribute__((noinline))

enum {
	COUNT = 100,
	MEMFD_CREATE = 319, // which old headers lack
};

// Copies from before any recorder, which no import slot leads through.
static void *(*volatile saved_malloc)(size_t) = malloc;
static void (*volatile saved_free)(void *) = free;
static void *volatile kept[COUNT];

static void say(const char *line)
{
	if (write(STDOUT_FILENO, line, strlen(line)) < 0)
		_exit(1);
}

// '!' where a signal handler has ended the wait.
static char next_letter(void)
{
	char letter = 0;

	return read(STDIN_FILENO, &letter, 1) < 0 && errno == EINTR ? '!' : letter;
}

APART static void lose(void)
{
	for (int i = 0; i < COUNT; i++)
		kept[0] = memset(malloc(1000), 'L', 1000);
	kept[0] = NULL;
}

APART static void lose_alike(void)
{
	for (int i = 0; i < COUNT; i++)
		kept[1] = memset(malloc(1000), 'L', 1000);
	kept[1] = NULL;
}

APART static void lose_other(void)
{
	for (int i = 0; i < COUNT; i++)
		kept[0] = memset(malloc(1000), 'O', 1000);
	kept[0] = NULL;
}

APART static void keep(void)
{
	for (int i = 0; i < COUNT; i++)
		kept[i] = realloc(NULL, 200);
}

APART static void replace(void)
{
	for (int i = 0; i < COUNT; i++) {
		saved_free(kept[i]);
		kept[i] = saved_malloc(200);
	}
}

static void say_ready(void)
{
	char line[32];

	snprintf(line, sizeof(line), "ready %d\n", getpid());
	say(line);
}

static void wait_here(void)
{
	say_ready();
	next_letter();
}

// heapcore does not know which locks the converter of wide characters holds.
static void wait_in_stdio(const char *line)
{
	setvbuf(stdin, NULL, _IONBF, 0);
	say(line);
	getwchar();
}

static void wait_in_handler(int number)
{
	(void)number;
	wait_here();
}

static void do_nothing(int number)
{
	(void)number;
}

static void wait_in_coroutine(void)
{
#ifdef __GLIBC__
	static char small_stack[8192];
	static ucontext_t own, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){.ss_sp = small_stack, .ss_size = sizeof(small_stack)};
	coroutine.uc_link = &own;
	makecontext(&coroutine, wait_here, 0);
	swapcontext(&own, &coroutine);
#endif
}

static void wait_at(const char *place)
{
	if (!strcmp(place, "stdio")) {
		wait_in_stdio("ready\n");
	} else if (!strcmp(place, "handler")) {
		sigaction(SIGUSR1, &(struct sigaction){.sa_handler = wait_in_handler}, NULL);
		raise(SIGUSR1);
	} else if (!strcmp(place, "once")) {
		static pthread_once_t once = PTHREAD_ONCE_INIT;
		pthread_once(&once, wait_here);
	} else {
		wait_in_coroutine();
	}
	say("done\n");
}

// The child obeys from here on, until it reads 'q'.
static void hand_over(void)
{
	pid_t child = fork();

	if (child)
		waitpid(child, NULL, 0);
	else
		say_ready();
}

static void obey(char letter, char **argv)
{
	switch (letter) {
	case 'l':
		lose();
		break;
	case 'a':
		lose_alike();
		break;
	case 'o':
		lose_other();
		break;
	case 'k':
		keep();
		break;
	case 'r':
		replace();
		break;
	case 'f':
		hand_over();
		break;
	case 'e':
		execv(argv[0], argv);
		break;
	case 'c':
		if (chroot("."))
			_exit(1);
		break;
	case 'h':
		confine(SYS_acct); // which is harmless
		break;
	case 'm':
		confine(MEMFD_CREATE);
		break;
	case 'u':
		confine(SYS_munmap);
		break;
	case 's':
		wait_in_stdio("reading\n");
		break;
	default:
		break;
	}
}

int main(int argc, char **argv)
{
	sigaction(SIGUSR2, &(struct sigaction){.sa_handler = do_nothing}, NULL);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
		  NULL);
	if (argc > 1)
		wait_at(argv[1]);
	else
		say_ready();
	for (char letter; (letter = next_letter()) && letter != 'q';) {
		obey(letter, argv);
		say(letter == '!' ? "interrupted\n" : "done\n");
	}
	return 0;
}
