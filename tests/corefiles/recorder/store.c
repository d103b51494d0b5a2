// A library with many stacks inside.
#include "ready.h"

void *store_open(int depth);
void *store_open_by_tail_call(int depth);
void *store_buffer(void);
void *store_xmalloc(size_t size);
void store_visit(void (*visit)(void));

SITE void *parse(int depth, size_t size)
{
	void *block = depth ? parse(depth - 1, size) : calloc(1, size);

	KEEP(block);
	return block;
}

void *store_open(int depth)
{
	void *block = parse(depth, 600);

	KEEP(block);
	return block;
}

void *store_open_by_tail_call(int depth)
{
	return parse(depth, 700);
}

void *store_buffer(void)
{
	return calloc(1, 800);
}

void *store_xmalloc(size_t size)
{
	return parse(0, size);
}

// Each bit of `path` chooses one of two calls.
SITE void wander(unsigned path)
{
	if (path == 1) {
		free(parse(0, 10));
	} else if (path % 2) {
		wander(path / 2);
		KEEP(1);
	} else {
		wander(path / 2);
		KEEP(2);
	}
}

// As a main loop does, it makes most of a program's stacks.
void store_visit(void (*visit)(void))
{
	for (unsigned path = 512; path < 1024; path++)
		wander(path);
	KEEP(parse(0, 1000));
	visit();
	KEEP(visit);
}
