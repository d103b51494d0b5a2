// mappings KIND MIB [wait | fork | forked_wait]: keeps the only pointers to some blocks in a
// mapping of mapping_kinds.h, and loses nothing. It can print "ready" and wait for the end of its
// input, fork a child that exits, or have that child do the waiting.
#include "mapping_kinds.h"

#include <sys/prctl.h>
#include <sys/wait.h>

static void await_input(void)
{
	char key;

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	dprintf(STDOUT_FILENO, "ready %d\n", getpid());
	while (read(STDIN_FILENO, &key, 1) > 0)
		continue;
}

int main(int count, char **arguments)
{
	const struct mapping_kind *kind = mapping_kinds;
	const char *then = count > 3 ? arguments[3] : "";

	while (strcmp(kind->name, arguments[1]) != 0)
		kind++;
	map_with_roots(kind, (size_t)atol(arguments[2]) << 20);
	if (strstr(then, "fork") && fork())
		wait(NULL);
	else if (strstr(then, "wait"))
		await_input();
	return 0;
}
