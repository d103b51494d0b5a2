// A library with a global and a thread-local, or with -DPROGRAM a program that loads it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef PROGRAM
// A stale word in a later frame would be a shorter path than the thread-local.
static __attribute__((noinline)) void wipe_stack(void)
{
	char dead[32768];

	explicit_bzero(dead, sizeof(dead));
}

int main(int argc, char **argv)
{
	void (*fill)(void) = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "fill");

	fill();
	wipe_stack();
	printf("ready %d\n", getpid());
	fflush(stdout);
	return getchar() == EOF;
}
#else
struct shelf {
	long books[20];
};
struct drawer {
	long socks[30];
};
struct shelf *g_shelf;
__thread long t_before = 1;
__thread struct drawer *t_drawer;

void fill(void)
{
	g_shelf = calloc(1, sizeof(*g_shelf));
	t_drawer = calloc(t_before, sizeof(*t_drawer));
	printf("%p %p\n", (void *)g_shelf, (void *)t_drawer);
}
#endif
