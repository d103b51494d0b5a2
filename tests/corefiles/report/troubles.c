// Loses 24 bytes, and has the larger trouble that its argument names. With "spread" it loses
// nothing, and has eight small owners.
//
//     holes       9 MB is free, in holes smaller than a page between blocks that are kept
//     lost-holes  every other block is free, and the blocks between are lost
//     hoard       one global holds 4 MB
//     tagged      a block is held only by a pointer with high tag bits
//     threads     finished threads were never joined
//     mapping     40 MB is mapped outside malloc
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	BLOCKS = 12000,
	THREADS = 3
};

char *g_kept[BLOCKS];
char *g_a, *g_b, *g_c, *g_d, *g_e, *g_f, *g_g, *g_h;
char *volatile g_passing;
volatile uintptr_t g_tagged;
volatile long g_thread_id;

__attribute__((noinline)) static void make_holes(int count, int kept_every)
{
	for (int i = 0; i < count; i++)
		g_kept[i] = memset(malloc(1000), 1, 1000);
	for (int i = 0; i < count; i++) {
		if (i % kept_every == kept_every - 1)
			continue;
		free(g_kept[i]);
		g_kept[i] = NULL;
	}
}

static void *finish_at_once(void *unused)
{
	g_thread_id = syscall(SYS_gettid);
	return unused;
}

__attribute__((noinline)) static void lose_thread(void)
{
	pthread_t thread;

	g_thread_id = 0;
	pthread_create(&thread, NULL, finish_at_once, NULL);
	while (!g_thread_id || !syscall(SYS_tgkill, getpid(), g_thread_id, 0))
		usleep(1000);
}

__attribute__((noinline)) static void make_trouble(const char *trouble)
{
	if (!strcmp(trouble, "spread")) {
		g_a = malloc(500), g_b = malloc(500), g_c = malloc(500), g_d = malloc(500);
		g_e = malloc(500), g_f = malloc(500), g_g = malloc(500), g_h = malloc(500);
		return;
	}
	g_passing = malloc(24);
	g_passing = NULL;
	if (!strcmp(trouble, "holes"))
		make_holes(BLOCKS, 4);
	if (!strcmp(trouble, "lost-holes")) {
		make_holes(BLOCKS, 2);
		memset(g_kept, 0, sizeof(g_kept));
	}
	if (!strcmp(trouble, "hoard"))
		make_holes(4000, 1);
	if (!strcmp(trouble, "tagged"))
		g_tagged = (uintptr_t)calloc(1, 5000) | 0x5aULL << 48;
	for (int i = 0; !strcmp(trouble, "threads") && i < THREADS; i++)
		lose_thread();
	if (!strcmp(trouble, "mapping"))
		memset(mmap(NULL, 40000000, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			    0),
		       1, 40000000);
}

__attribute__((noinline)) static void scrub_stack(void)
{
	char stack[16384];

	explicit_bzero(stack, sizeof(stack));
}

int main(int argc, char **argv)
{
	static char input[BUFSIZ], output[BUFSIZ];

	setbuf(stdin, input);
	setbuf(stdout, output);
	make_trouble(argc > 1 ? argv[1] : "");
	scrub_stack();
	puts("ready");
	fflush(stdout);
	return getchar();
}
