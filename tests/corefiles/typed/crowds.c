// Heaps that meet the limits of guessing and of the flow of types. Usage: crowds KIND COUNT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEN(make, n)                                                                            \
	make(n##0) make(n##1) make(n##2) make(n##3) make(n##4) make(n##5) make(n##6) make(n##7) \
		make(n##8) make(n##9)
#define HUNDRED(make, n) \
	TEN(make, n##0)  \
	TEN(make, n##1)  \
	TEN(make, n##2)  \
	TEN(make, n##3)  \
	TEN(make, n##4)  \
	TEN(make, n##5) TEN(make, n##6) TEN(make, n##7) TEN(make, n##8) TEN(make, n##9)
#define THOUSAND(make)    \
	HUNDRED(make, 10) \
	HUNDRED(make, 11) \
	HUNDRED(make, 12) \
	HUNDRED(make, 13) \
	HUNDRED(make, 14) \
	HUNDRED(make, 15) HUNDRED(make, 16) HUNDRED(make, 17) HUNDRED(make, 18) HUNDRED(make, 19)

// No block's own bytes tell these apart.
#define ALIKE(n)                       \
	struct alike##n {              \
		struct alike##n *next; \
		char *name;            \
		long value;            \
	} * g_alike##n;
THOUSAND(ALIKE)

// Each of these points to a struct of another size, so each must be weighed.
#define DISTINCT(n)                    \
	struct distinct##n {           \
		struct {               \
			char bytes[n]; \
		} * far;               \
		char *name;            \
		long values[5];        \
	} * g_distinct##n;
THOUSAND(DISTINCT)

struct inner {
	struct inner *next;
};

struct inner *g_inner;
void *volatile g_held;

static void *named_block(size_t size, long value)
{
	void **block = calloc(1, size);

	block[1] = "a name";
	memcpy(&block[2], &value, sizeof(value));
	return block;
}

static void hold(size_t size)
{
	void **block = calloc(1, size);

	*block = g_held;
	g_held = block;
}

int main(int argc, char **argv)
{
	long count = argc == 3 ? atol(argv[2]) : 0;
	struct inner *pool =
		count && !strcmp(argv[1], "inner") ? calloc(count + 8, sizeof(*pool)) : NULL;

	for (long i = 1; i <= count; i++) {
		if (pool) {
			pool[i + 7].next = g_inner;
			g_inner = &pool[i + 7];
		} else if (!strcmp(argv[1], "held")) {
			hold(sizeof(struct alike1000));
		} else if (!strcmp(argv[1], "misfits")) {
			memset(calloc(1, sizeof(struct alike1000)), 0x80, sizeof(struct alike1000));
		} else {
			named_block(strcmp(argv[1], "alike") ? sizeof(struct distinct1000)
							     : sizeof(struct alike1000),
				    i);
		}
	}
	if (count && !pool)
		named_block(sizeof(struct alike1000), 1);
	puts("ready");
	fflush(stdout);
	return getchar() == EOF;
}
