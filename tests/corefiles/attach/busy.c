// Works without rest until a line arrives, and checks every result. Prints "sound" if all were.
// Usage: busy MODE...   The first mode runs in the main thread, and each other in one of its own.
// With CONFINED in the environment, it has a seccomp filter that forbids nothing of use.
#include "confine.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                       \
	do {                                                                   \
		if (!(condition)) {                                            \
			printf("harmed: %s, line %d\n", #condition, __LINE__); \
			fflush(stdout);                                        \
			_exit(1);                                              \
		}                                                              \
	} while (0)

enum {
	BLOCKS = 256,
	MOST_MODES = 16,
	MARKED_ERRNO = 4242,
	WAIT_MILLISECONDS = 20,
	TRANSFER_SIZE = 1 << 18,
};

static void churn(void)
{
	static __thread unsigned seed = 1;
	unsigned char *blocks[BLOCKS] = {0};
	size_t sizes[BLOCKS] = {0};

	for (int step = 0; step < 8 * BLOCKS; step++) {
		size_t at = (size_t)rand_r(&seed) % BLOCKS, size = 1 + (size_t)rand_r(&seed) % 2000;
		CHECK(!sizes[at] || (blocks[at][0] == at && blocks[at][sizes[at] - 1] == at));
		if (step % 4)
			free(blocks[at]);
		void *block = step % 4 == 0   ? realloc(blocks[at], size)
			      : step % 4 == 1 ? calloc(size, 1)
			      : step % 4 == 2 ? malloc(size)
					      : NULL;
		CHECK(block || (!posix_memalign(&block, 64, size) && (uintptr_t)block % 64 == 0));
		blocks[at] = memset(block, (int)at, size);
		sizes[at] = size;
	}
	for (size_t at = 0; at < BLOCKS; at++)
		free(blocks[at]);
}

static void open_library(void)
{
	void *library = dlopen("libresolv.so.2", RTLD_NOW);

	CHECK(library && !dlclose(library));
}

// Half of the time or so; a thread that never leaves the loader would leave no safe moment.
static void use_library(void)
{
	open_library();
	usleep(1000);
}

// The child needs the loader, which would fail if it was forked with half a library.
static void fork_child(void)
{
	pid_t child = fork();
	int status;

	if (!child) {
		churn();
		open_library();
		_exit(0);
	}
	CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void *run_churn(void *unused)
{
	churn();
	return unused;
}

static void start_thread(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, run_churn, NULL) && !pthread_join(thread, NULL));
}

// Spins with known values in the scratch registers, the carry flag, both halves of a vector
// register and the far end of the red zone. Gives 0 if all are still there.
__attribute__((naked, noinline)) static uint64_t spin(void)
{
	__asm__("	mov $0x5a5a5a5a5a5a5a5a, %rax\n"
		"	mov %rax, -128(%rsp)\n"
		".irp r, rdx, rsi, rdi, r8, r9, r10, r11\n	mov %rax, %\\r\n.endr\n"
		".irp n, 0, 1, 2, 7, 15\n	vbroadcastsd -128(%rsp), %ymm\\n\n.endr\n"
		"	mov $3000000, %ecx\n"
		"	stc\n"
		"1:	dec %ecx\n"
		"	jnz 1b\n"
		"	setnc %cl\n"
		"	xor -128(%rsp), %rax\n"
		"	or %rcx, %rax\n"
		".irp r, rdx, rsi, rdi, r8, r9, r10, r11\n"
		"	xor -128(%rsp), %\\r\n	or %\\r, %rax\n"
		".endr\n"
		".irp n, 0, 1, 2, 7, 15\n"
		"	vextractf128 $1, %ymm\\n, %xmm3\n	vmovq %xmm3, %rdx\n	vmovq "
		"%xmm\\n, %rsi\n"
		"	xor -128(%rsp), %rdx\n	xor -128(%rsp), %rsi\n	or %rdx, %rax\n	or %rsi, "
		"%rax\n"
		".endr\n"
		"	vzeroupper\n"
		"	ret");
}

static void hold_state(void)
{
	sigset_t mask;

	CHECK(!dlopen("/nowhere/at/all.so", RTLD_NOW));
	errno = MARKED_ERRNO;
	CHECK(!spin() && errno == MARKED_ERRNO);
	const char *message = dlerror();
	CHECK(message && strstr(message, "/nowhere/at/all.so"));
	CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &mask) && !sigismember(&mask, SIGTERM));
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1000 + (double)time.tv_nsec / 1e6;
}

static void wait_in_turn(void)
{
	int epoll = epoll_create1(0);
	struct epoll_event event;
	double start = now();

	CHECK(!nanosleep(&(struct timespec){0, WAIT_MILLISECONDS * 1000000}, NULL));
	CHECK(!poll(NULL, 0, WAIT_MILLISECONDS));
	CHECK(!epoll_wait(epoll, &event, 1, WAIT_MILLISECONDS));
	CHECK(now() - start >= 2 * WAIT_MILLISECONDS);
	close(epoll);
}

static void transfer(void)
{
	static char bytes[TRANSFER_SIZE];
	int ends[2], status;

	CHECK(!pipe(ends));
	pid_t child = fork();
	if (!child) {
		ssize_t total = 0, got;
		close(ends[1]);
		while (total < TRANSFER_SIZE && (got = read(ends[0], bytes, 16384)) > 0)
			total += got, usleep(2000);
		_exit(total != TRANSFER_SIZE);
	}
	CHECK(write(ends[1], bytes, sizeof(bytes)) == sizeof(bytes));
	close(ends[0]), close(ends[1]);
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static volatile sig_atomic_t received, is_awaiting;

static void count_signal(int number, siginfo_t *info, void *context)
{
	(void)number, (void)context;
	CHECK(is_awaiting && info->si_value.sival_int == received);
	received++;
}

// For the main thread alone. Its signals are open only within the wait.
static void take_signals(void)
{
	enum {
		COUNT = 100
	};
	sigset_t own, open;
	pid_t parent = getpid();

	sigemptyset(&own), sigemptyset(&open), sigaddset(&own, SIGRTMIN);
	sigprocmask(SIG_BLOCK, &own, NULL);
	sigaction(SIGRTMIN,
		  &(struct sigaction){.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO}, NULL);
	received = 0;
	pid_t child = fork();
	for (int i = 0; !child && i < COUNT; i++, usleep(2000))
		sigqueue(parent, SIGRTMIN, (union sigval){.sival_int = i});
	if (!child)
		_exit(0);
	while (received < COUNT) {
		int before = received;
		is_awaiting = 1;
		CHECK(sigsuspend(&open) < 0 && received > before);
		is_awaiting = 0;
	}
	CHECK(waitpid(child, NULL, 0) == child);
}

static const struct mode {
	const char *name;
	void (*step)(void);
} modes[] = {{"churn", churn},		{"libraries", use_library}, {"forks", fork_child},
	     {"threads", start_thread}, {"state", hold_state},	    {"waits", wait_in_turn},
	     {"transfers", transfer},	{"signals", take_signals},  {NULL, NULL}};

static void *work(void *name)
{
	const struct mode *mode = modes;

	while (mode->name && strcmp(mode->name, name) != 0)
		mode++;
	CHECK(mode->name);
	do
		mode->step();
	while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) <= 0);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MOST_MODES];

	CHECK(argc > 1 && argc <= MOST_MODES);
	pthread_atfork(NULL, NULL, churn); // runs before any handler of the recorder's
	if (getenv("CONFINED"))
		confine(SYS_acct);
	for (int i = 2; i < argc; i++)
		CHECK(!pthread_create(&threads[i], NULL, work, argv[i]));
	printf("ready %d\n", getpid());
	fflush(stdout);
	work(argv[1]);
	for (int i = 2; i < argc; i++)
		CHECK(!pthread_join(threads[i], NULL));
	puts("sound");
	return 0;
}
