// churn ROUNDS: replaces random blocks in a table of 100,000, and exits with the table still full.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	SLOTS = 100000
};

static char *table[SLOTS];

int main(int count, char **arguments)
{
	unsigned long long random = 1, sum = 0;

	for (long round = count > 1 ? atol(arguments[1]) : 1000; round > 0; round--) {
		random = random * 6364136223846793005ULL + 1442695040888963407ULL;
		char **slot = &table[(random >> 33) % SLOTS];
		sum += *slot ? **slot : 0;
		free(*slot);
		*slot = memset(malloc(16 + (random >> 24) % 500), 1, 16);
	}
	printf("%llu\n", sum);
	return 0;
}
