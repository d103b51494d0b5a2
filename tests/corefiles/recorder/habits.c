// One function for each way in which a site can behave over time. The stored core is of this.
#include "ready.h"

#include <string.h>

enum {
	ROUNDS = 2000,
	CACHED = 100,
};

// Not static, or the compiler would drop stores that nothing reads.
void *table[200], *cache[CACHED], *pool[CACHED], *hoard, *scratch, *vector;

SITE void *allocate(size_t size)
{
	void *block = calloc(1, size);

	KEEP(block);
	return block;
}

SITE void build_table(void)
{
	for (size_t i = 0; i < sizeof(table) / sizeof(*table); i++)
		KEEP(table[i] = calloc(1, 20));
}

SITE void lose(void)
{
	KEEP(calloc(1, 30));
}

SITE void lose_rarely(int round)
{
	void *block = calloc(1, 90);

	KEEP(block);
	if (round % 50 != 25)
		free(block);
}

SITE void keep_forever(void)
{
	void **block = calloc(1, 50);

	*block = hoard;
	KEEP(hoard = block);
}

SITE void evict_oldest(int round)
{
	free(cache[round % CACHED]);
	KEEP(cache[round % CACHED] = calloc(1, 60));
}

SITE void evict_any(void)
{
	int victim = rand() % CACHED;

	free(pool[victim]);
	KEEP(pool[victim] = calloc(1, 80));
}

SITE void use_briefly(void)
{
	free(scratch);
	KEEP(scratch = calloc(1, 110));
}

SITE void double_up(int round)
{
	if (!(round & (round + 1))) {
		KEEP(vector = realloc(vector, (round + 1) * 16UL));
		memset(vector, 0, (round + 1) * 16UL);
	}
}

// Two stacks whose innermost frame is the same.
SITE void lose_through_helper(void)
{
	KEEP(allocate(130));
	KEEP(allocate(150));
}

SITE void run(void)
{
	build_table();
	lose_through_helper();
	usleep(200000);
	for (int round = 0; round < ROUNDS; round++) {
		lose();
		lose_rarely(round);
		keep_forever();
		evict_oldest(round);
		evict_any();
		use_briefly();
		double_up(round);
	}
}

int main(void)
{
	run();
	ready();
}
