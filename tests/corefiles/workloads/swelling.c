// Allocates one block of 1,000 bytes each millisecond, which is 3.6 GB an hour, until its input
// ends.
//
//     swelling hold | lose | free | break
//
// "break" is "free", with the heap as it is when malloc has just moved the break.
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct order {
	struct order *next;
	char text[992];
};

struct order *backlog;
char *settings;

static long milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static __attribute__((noinline)) void take_order(const char *mode)
{
	struct order *volatile order = calloc(1, sizeof(*order));

	memset(order->text, 'o', sizeof(order->text) - 1);
	if (!strcmp(mode, "hold")) {
		order->next = backlog;
		backlog = order;
	} else if (strcmp(mode, "lose") != 0) {
		free(order);
	}
	order = NULL; // NOLINT(clang-analyzer-unix.Malloc): "lose" is meant to
}

int main(int argc, char **argv)
{
	long done = milliseconds() - 100;

	if (argc != 2)
		return 2;
	settings = calloc(1, 40000);
	for (int is_first = 1; !poll(&(struct pollfd){.events = POLLIN}, 1, 5); is_first = 0) {
		for (long now = milliseconds(); done < now; done++)
			take_order(argv[1]);
		if (is_first) {
			puts("ready");
			sbrk(strcmp(argv[1], "break") ? 0 : 1 << 20);
			fflush(stdout);
		}
	}
	return 0;
}
