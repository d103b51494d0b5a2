// Loses nothing: at its exit, frames that never return still hold blocks. With optimization, they
// hold them in preserved registers alone.
#include <stdlib.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc): the functions never return
static void (*volatile finish)(int) = exit;

static __attribute__((noinline)) void hold_more(void)
{
	void *a = malloc(24), *b = malloc(24), *c = malloc(24), *d = malloc(24), *e = malloc(24);
	void *f = malloc(24);

	finish(0);
	__asm__ volatile("" : : "g"(a), "g"(b), "g"(c), "g"(d), "g"(e), "g"(f));
}

int main(int count, char **arguments)
{
	void *a = malloc(24), *b = malloc(24), *c = malloc(24);

	(void)arguments;
	if (count > 1)
		finish = _exit;
	hold_more();
	__asm__ volatile("" : : "g"(a), "g"(b), "g"(c));
	return 0;
}
// NOLINTEND(clang-analyzer-unix.Malloc)
