// Memory with known owners, and leaks with known causes. Addresses are printed inverted.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

struct node {
	struct node *next, *previous;
	char *payload;
	long number;
};

struct packed {
	char kind;
	void *body;
} __attribute__((packed));

struct node *volatile g_list;
char *volatile g_left[50], *volatile g_right[50];
volatile uintptr_t g_tagged, g_stale;
volatile struct packed g_packed;

static void *filled(size_t size, int byte)
{
	char *block = calloc(1, size);

	memset(block, byte, size - 16);
	return block;
}

static NOINLINE struct node *make_list(int length, size_t payload)
{
	struct node *head = NULL;

	while (length--) {
		struct node *node = calloc(1, sizeof(*node));
		*node = (struct node){head, NULL, filled(payload, 'p'), length};
		if (head)
			head->previous = node;
		head = node;
	}
	return head;
}

static NOINLINE void plant(int length)
{
	if (length < 3)
		abort();
	g_list = make_list(length, 200);
	printf("middle %lx\n", ~(unsigned long)g_list->next->next);
	for (int i = 0; i < 50; i++)
		g_left[i] = g_right[i] = filled(1000, 's');
	for (int i = 0; i < 7; i++)
		printf("ring %lx\n", ~(unsigned long)make_list(3, 5000));
	for (int i = 0; i < 20; i++)
		snprintf(calloc(1, 24 + 16 * (size_t)i), 24, "lost text number %d", i);

	g_tagged = (uintptr_t)filled(312, 't') | 0xbeefULL << 48;
	g_packed.body = filled(328, 'u');
	// The last word of a block is also where the next chunk's header lies.
	g_stale = (uintptr_t)filled(344, 'w') + 336;
}

static NOINLINE void wipe_stack(void)
{
	volatile char area[16384];

	for (size_t i = 0; i < sizeof(area); i++)
		area[i] = 0;
}

int main(int argc, char **argv)
{
	plant(argc > 1 ? (int)strtol(argv[1], NULL, 10) : 1000);
	wipe_stack();
	puts("ready");
	fflush(stdout);
	pause();
}
