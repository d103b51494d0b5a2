// Waits inside a signal handler, while only a register of main() holds a block.
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

struct parcel {
	long weight[10];
};
void *volatile g_sink;

static void wait_for_input(int number)
{
	char byte;

	if (write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &byte, 1) < 0)
		_exit(number);
}

int main(void)
{
	struct parcel *parcel = calloc(1, sizeof(*parcel));

	signal(SIGUSR1, wait_for_input);
	g_sink = parcel;
	g_sink = NULL;
	parcel->weight[0] = raise(SIGUSR1);
	g_sink = parcel;
	return 0;
}
