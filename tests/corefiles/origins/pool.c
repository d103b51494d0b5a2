// A library of wrappers around malloc, each of another kind.
#include "pool.h"

#include <stdlib.h>
#include <string.h>

void *(*pool_hook)(size_t) = malloc;

void *pool_take(size_t size)
{
	return pool_hook(size ? size : 1);
}

void *pool_take_zeroed(const char *purpose, size_t count, size_t size)
{
	void *block = *purpose ? pool_take(count * size) : NULL;

	return block ? memset(block, 0, count * size) : NULL;
}

void *pool_take_counted(size_t size)
{
	size_t *header = malloc(size + 32);

	if (!header)
		abort();
	header[0] = size;
	return (char *)header + 32;
}

int pool_take_for(void **out, const struct kind *kind)
{
	*out = calloc(1, kind->size);
	return *out ? 0 : -1;
}
