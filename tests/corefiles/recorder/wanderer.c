// Allocates under as many different stacks as the argument says, as a recursive parser does, and
// frees each block at once. Then it keeps blocks from one more stack.
#include "ready.h"

enum {
	LEVELS = 40,
	KEPT = 100,
};

void *kept[KEPT];

SITE void descend(int level, unsigned long path);

SITE void go_left(int level, unsigned long path)
{
	descend(level, path);
	KEEP(1);
}

SITE void go_right(int level, unsigned long path)
{
	descend(level, path);
	KEEP(2);
}

SITE void descend(int level, unsigned long path)
{
	if (!level)
		free(malloc(24));
	else
		(path & 1 ? go_left : go_right)(level - 2, path >> 1);
	KEEP(level);
}

SITE void keep_late(int level)
{
	if (level)
		keep_late(level - 1);
	for (int i = 0; !level && i < KEPT; i++)
		kept[i] = malloc(72);
	KEEP(level);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	for (long path = atol(argv[1]); path > 0; path--)
		descend(LEVELS, path);
	keep_late(LEVELS);
	ready();
}
