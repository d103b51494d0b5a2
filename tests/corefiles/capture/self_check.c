// A test that takes snapshots of itself, as in docs/gate.md. With an argument, each request keeps
// a block.
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static int keeps;
static void *volatile remembered;

static void serve(int requests)
{
	while (requests--) {
		void *volatile *request = calloc(1, 100);
		if (keeps) {
			*request = remembered;
			remembered = (void *)request;
		} else {
			free((void *)request);
		}
	}
}

static int heapcore(const char *options)
{
	char command[256];

	prctl(PR_SET_PTRACER, getpid()); // under Yama, lets descendants trace this process
	snprintf(command, sizeof(command), "heapcore --pid %d %s", getpid(), options);
	return system(command);
}

int main(int count, char **arguments)
{
	(void)arguments;
	keeps = count > 1;
	serve(1000); // fills caches and pools
	if (heapcore("--save before.json"))
		return 2;
	serve(30000);
	return heapcore("--check --baseline before.json --max-growth 0") != 0;
}
