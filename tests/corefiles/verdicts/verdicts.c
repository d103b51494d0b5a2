// Heaps on which a verdict is easy to get wrong. The argument chooses one; most then print "ready"
// and wait for a line, for one or for three rounds.
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))

enum {
	ROUNDS = 3,
	MEBIBYTE = 1 << 20
};

static APART void wipe_stack(void)
{
	volatile char dead[16384];

	for (size_t i = 0; i < sizeof(dead); i++)
		dead[i] = 0;
}

static APART void wait_for_line(void)
{
	char letter = 0;

	if (write(1, "ready\n", 6) != 6)
		abort();
	while (read(0, &letter, 1) == 1 && letter != '\n')
		continue;
}

static void *map(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// Leaves no pointer to a lost block in a register.
static APART void lose(size_t size)
{
	void *volatile block = calloc(1, size); // NOLINT(clang-analyzer-deadcode.DeadStores)

	block = malloc(1);
	free(block);
}

void **volatile table;

static void undumped(void)
{
	table = map(MEBIBYTE);
	for (int i = 0; i < 10; i++)
		table[i] = calloc(1, 120);
	madvise(table, MEBIBYTE, MADV_DONTDUMP);
	free(malloc(1));
}

// Nothing points at this mapping, so it excuses no leak.
static void undumped_and_forgotten(void)
{
	madvise(map(MEBIBYTE), MEBIBYTE, MADV_DONTDUMP);
	lose(120);
}

volatile struct __attribute__((packed, aligned(16))) {
	char kind;
	void *body;
} packed_record;
volatile uintptr_t tagged_word;
char *volatile consumed[100];

static void disguised(void)
{
	tagged_word = (uintptr_t)calloc(1, 100) | 0xbeefULL << 48;
	packed_record.body = calloc(1, 200);
	for (int i = 0; i < 100; i++)
		consumed[i] = &((char *)calloc(1, 1000))[1000];
	lose(56);
}

static void untouched(void)
{
	void *volatile block = malloc(256 * MEBIBYTE); // NOLINT(clang-analyzer-deadcode.DeadStores)

	block = memset(malloc(4 * MEBIBYTE), 'x', 4 * MEBIBYTE);
	lose(block ? 56 : 0);
}

static void watched(void)
{
	int poller = epoll_create1(0);

	for (int i = 0; i < 25; i++) {
		int fd = eventfd(0, 0);
		epoll_ctl(poller, EPOLL_CTL_ADD, fd,
			  &(struct epoll_event){EPOLLIN, {.ptr = calloc(1, 72)}});
		if (i >= 20)
			close(fd);
	}
	free(malloc(1));
}

FILE *volatile kept_stream;

static void streams(void)
{
	for (int i = 0; i < 5; i++)
		kept_stream = fopen("/dev/null", "w");
	for (int i = 0; i < 2; i++)
		fputs("buffered", fopen("/dev/null", "w"));
	fclose(fopen("/dev/null", "r"));
}

static void *finish_at_once(void *argument)
{
	return argument;
}

// Waits until the process has only its main thread again.
static void start_and_outlive(pthread_t *thread)
{
	char path[] = "/proc/self/stat", line[1024];

	pthread_create(thread, NULL, finish_at_once, calloc(1, 500));
	for (long threads = 2; threads > 1; usleep(200)) {
		FILE *file = fopen(path, "r");
		char *field = fgets(line, sizeof(line), file);
		for (int i = 0; i < 19; i++)
			field = strchr(field, ' ') + 1;
		threads = strtol(field, NULL, 10);
		fclose(file);
	}
}

pthread_t handles[4];

static void unjoined(void)
{
	for (int i = 0; i < 12; i++)
		start_and_outlive(&handles[0]);
	handles[0] = 0;
}

static void still_joinable(void)
{
	for (int i = 0; i < 4; i++)
		start_and_outlive(&handles[i]);
}

static void joined(void)
{
	void *result;

	for (int i = 0; i < 12; i++) {
		start_and_outlive(&handles[0]);
		pthread_join(handles[0], &result);
		free(result);
	}
}

static void mapping(void)
{
	for (int i = 0; i < 20; i++)
		memset(map(256 << 10), 'm', 256 << 10);
}

static void filling(void)
{
	static char *next;

	next = next ? next : map(ROUNDS * 4 * MEBIBYTE);
	next = (char *)memset(next, 'f', 4 * MEBIBYTE) + 4 * MEBIBYTE;
}

static void steady(void)
{
	joined();
	for (int i = 0; i < 20; i++)
		munmap(memset(map(256 << 10), 'm', 256 << 10), 256 << 10);
}

struct connection {
	struct peer *peer;
	long counters[5];
};
struct peer {
	long id;
	char *name;
	long counters[3];
	struct connection *connection;
};
struct connection *volatile latest;

static void two_types(void)
{
	for (int i = 0; i < 100; i++) {
		latest = calloc(1, sizeof(*latest));
		latest->peer = calloc(1, sizeof(*latest->peer));
		*latest->peer = (struct peer){.name = strdup("peer"), .connection = latest};
	}
}

// malloc serves this request with a free chunk that is 16 bytes too large.
static void rounded_up(void)
{
	void *spare[8];

	for (int i = 0; i < 8; i++) {
		spare[i] = malloc(1016);
		table = malloc(24);
		*table = i ? latest : NULL;
		latest = (void *)table;
	}
	for (int i = 0; i < 8; i++)
		free(spare[i]);
	lose(1000);
}

static APART void leave_a_pointer_behind(void)
{
	void *volatile slots[64];

	for (int i = 0; i < 64; i++)
		slots[i] = (void *)(intptr_t)i; // NOLINT(performance-no-int-to-ptr)
	slots[20] = calloc(1, 777);
	free(malloc(slots[1] != NULL));
	wipe_stack();
}

static APART void wait_over_unset_array(void)
{
	void *volatile slots[64];

	slots[0] = NULL;
	wait_for_line();
	free(slots[0]);
}

static APART void wait_over_empty_buffer(void)
{
	volatile char buffer[64 * sizeof(void *)];

	buffer[0] = 0;
	wait_for_line();
	buffer[1] = buffer[0];
}

static APART void wait_over_filled_array(void)
{
	void *volatile slots[64] = {NULL};

	slots[20] = calloc(1, 777);
	wait_for_line();
	free(slots[20]);
}

static ucontext_t caller, coroutine;

static void exit_at_once(void)
{
	_exit(0);
}

static void exit_on_signal(int number)
{
	_exit(number != SIGUSR1);
}

static APART void hold_blocks_and_switch(int by_signal)
{
	void *volatile held[10];

	for (int i = 0; i < 10; i++)
		held[i] = malloc(100);
	if (by_signal)
		raise(SIGUSR1);
	else
		swapcontext(&caller, &coroutine);
	for (int i = 0; i < 10; i++)
		free(held[i]);
}

static APART void exit_on_local_stack(int by_signal)
{
	char stack[65536];

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){stack, 0, sizeof(stack)};
	if (by_signal)
		sigaltstack(&coroutine.uc_stack, NULL);
	else
		makecontext(&coroutine, exit_at_once, 0);
	sigaction(SIGUSR1,
		  &(struct sigaction){.sa_handler = exit_on_signal, .sa_flags = SA_ONSTACK}, NULL);
	hold_blocks_and_switch(by_signal);
}

#define CASE(name)          \
	{                   \
#name, name \
	}
static const struct {
	const char *name;
	void (*run)(void);
} rounds[] = {CASE(undumped),  CASE(undumped_and_forgotten),
	      CASE(disguised), CASE(untouched),
	      CASE(watched),   CASE(streams),
	      CASE(unjoined),  CASE(still_joinable),
	      CASE(joined),    CASE(mapping),
	      CASE(filling),   CASE(steady),
	      CASE(two_types), CASE(rounded_up)},
  frames[] = {CASE(wait_over_unset_array), CASE(wait_over_empty_buffer)};

int main(int count, char **arguments)
{
	const char *name = count > 1 ? arguments[1] : "";

	if (!strcmp(name, "signal_stack") || !strcmp(name, "coroutine_stack"))
		exit_on_local_stack(*name == 's');
	if (!strcmp(name, "wait_over_filled_array"))
		wait_over_filled_array();
	for (size_t i = 0; i < sizeof(frames) / sizeof(*frames); i++) {
		if (strcmp(name, frames[i].name) != 0)
			continue;
		leave_a_pointer_behind();
		frames[i].run();
	}
	for (size_t i = 0; i < sizeof(rounds) / sizeof(*rounds); i++) {
		for (int round = 0; round < ROUNDS && !strcmp(name, rounds[i].name); round++) {
			rounds[i].run();
			wipe_stack();
			wait_for_line();
		}
	}
	return 0;
}
