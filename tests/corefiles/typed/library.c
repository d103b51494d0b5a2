// A library with a global and a thread-local, or with -DPROGRAM a program that loads it.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef PROGRAM
int main(int argc, char **argv)
{
	void (*fill)(void) = dlsym(dlopen(argv[argc - 1], RTLD_NOW), "fill");

	fill();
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
