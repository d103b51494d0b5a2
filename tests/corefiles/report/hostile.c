// Has markup in its names, which the tests also put in its path, and secrets in its data.
// With the argument "abort", it also damages its heap and fails an assertion.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	BLOCKS = 100
};

struct ring {
	struct ring *next;
	char text[40];
};

// Symbols are renamed to markup after linking.
char *placeholder_one, *placeholder_two;
struct ring *ring;
char *volatile victim;

static char *secret_block(size_t size)
{
	char *block = calloc(1, size);

	snprintf(block, size, "%s", "SECRET-DATA \"quoted\" </script><script>alert(1)</script>");
	return block;
}

__attribute__((noinline)) static void lose_blocks(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		victim = secret_block(200);
		victim = memset(malloc(1000), 'Z', 1000);
	}
	victim = NULL;
}

__attribute__((noinline)) static void wait_here(struct ring *held)
{
	puts(held ? "ready" : "");
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv)
{
	placeholder_one = secret_block(50000);
	placeholder_two = secret_block(30000);
	ring = calloc(1, sizeof(*ring));
	ring->next = calloc(1, sizeof(*ring));
	ring->next->next = ring;
	lose_blocks();
	if (argc > 1 && !strcmp(argv[1], "abort")) {
		victim = malloc(24);
		placeholder_two = malloc(24);
		memset(victim, 'Q', 32);
		assert(!"SECRET-ABORT");
	}
	wait_here(ring);
	ring->next->next = calloc(1, sizeof(*ring));
	wait_here(ring);
	return 0;
}
