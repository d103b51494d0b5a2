// Uses libstore.so, which is store.c, in the ways that programs use libraries.
#include "ready.h"

void *store_open(int depth);
void *store_open_by_tail_call(int depth);
void *store_buffer(void);
void *store_xmalloc(size_t size);
void store_visit(void (*visit)(void));

SITE void lose_handles(void)
{
	for (int i = 0; i < 30; i++)
		KEEP(store_open(i));
	for (int i = 0; i < 30; i++)
		KEEP(store_open_by_tail_call(i));
	for (int i = 0; i < 30; i++)
		KEEP(store_buffer());
}

static void *volatile kept;

SITE void keep_only_the_last(void)
{
	for (volatile int i = 0; i < 3; i++)
		kept = store_xmalloc(1100);
}

SITE void on_visit(void)
{
	KEEP(malloc(900));
}

int main(void)
{
	keep_only_the_last();
	lose_handles();
	store_visit(on_visit);
	KEEP(0);
	ready();
}
