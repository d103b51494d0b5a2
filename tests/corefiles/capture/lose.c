// Each value of CASE is a small program that loses exactly one block of 24 bytes.
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc,bugprone-suspicious-realloc-usage): that is the point
#define APART static __attribute__((noinline, unused))
// Keeps the optimizer from removing the allocation.
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define TEXT "twenty-three characters"

#ifndef CASE
#define CASE 1
#endif

static void *volatile global;
static __thread void *volatile per_thread;
static jmp_buf recovery;

APART char *make(void)
{
	char *block = malloc(24);

	USE(block);
	return block;
}

APART void lose(void)
{
	USE(make());
}

APART int descend(int depth)
{
	volatile int frame[16] = {depth};

	if (!depth)
		lose();
	return depth ? descend(depth - 1) + frame[1] : 0;
}

APART void *lose_in_thread(void *unused)
{
	lose();
	return unused;
}

APART void *ignore_argument(void *argument)
{
	USE(argument);
	return NULL;
}

APART void *return_block(void *unused)
{
	USE(unused);
	return make();
}

APART void lose_and_jump(void)
{
	char *volatile block = make();

	USE(block);
	longjmp(recovery, 1);
}

APART int open_and_fail(void)
{
	char *path = strdup("/nonexistent/name/of/24");

	if (access(path, R_OK))
		return errno;
	free(path);
	return 0;
}

APART void spill(void)
{
	void *volatile copies[64];

	copies[0] = make();
	for (int i = 1; i < 64; i++)
		copies[i] = copies[0];
}

#if CASE == 17
__attribute__((constructor)) static void lose_early(void)
{
	spill();
}
#elif CASE == 18
__attribute__((destructor)) static void lose_late(void)
{
	spill();
}
#endif

int main(void)
{
#if CASE == 1
	char *block = malloc(24);
	USE(block);
#elif CASE == 2
	lose();
#elif CASE == 3
	global = malloc(24);
	global = NULL;
#elif CASE == 4
	puts(strdup(TEXT));
#elif CASE == 5
	char *block = calloc(3, 8);
	snprintf(block, 24, "%d", getpid());
	fprintf(stdout, "%zu\n", strlen(block));
#elif CASE == 6
	char *block = realloc(make(), 20);
	USE(block);
#elif CASE == 7
	lose();
	exit(0);
#elif CASE == 8
	lose();
	_exit(0);
#elif CASE == 9
	descend(50);
#elif CASE == 10
	pthread_t thread;
	pthread_create(&thread, NULL, lose_in_thread, NULL);
	pthread_join(thread, NULL);
#elif CASE == 11
	atexit(spill);
#elif CASE == 12
	void **holder = malloc(200);
	holder[10] = make();
	USE(holder);
	free(holder);
#elif CASE == 13
	if (!setjmp(recovery))
		lose_and_jump();
#elif CASE == 14
	open_and_fail();
#elif CASE == 15
	global = make();
	global = make();
	free(global);
#elif CASE == 16
	void **self = malloc(24);
	*self = self;
	USE(self);
#elif CASE == 19
	per_thread = make();
	per_thread = NULL;
#elif CASE == 20
	spill();
	exit(0);
#elif CASE == 21
	char *text;
	if (asprintf(&text, "%s", TEXT) > 0)
		puts(text);
#elif CASE == 22
	void *block;
	if (!posix_memalign(&block, 16, 24))
		printf("%p\n", block);
#elif CASE == 23
	char *blocks[8];
	for (int i = 0; i < 8; i++)
		blocks[i] = make();
	for (int i = 1; i < 8; i++)
		free(blocks[i]);
#elif CASE == 24
	spill();
	quick_exit(0);
#elif CASE == 25
	pthread_t thread;
	pthread_create(&thread, NULL, ignore_argument, make());
	pthread_join(thread, NULL);
#elif CASE == 26
	pthread_t thread;
	pthread_create(&thread, NULL, return_block, NULL);
	pthread_join(thread, NULL);
#endif
	return 0;
}
// NOLINTEND(clang-analyzer-unix.Malloc,bugprone-suspicious-realloc-usage)
