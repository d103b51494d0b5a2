#pragma once

#include <stddef.h>

struct kind {
	const char *name;
	size_t size;
};

void *pool_take(size_t size);
void *pool_take_zeroed(const char *purpose, size_t count, size_t size);
void *pool_take_counted(size_t size);
int pool_take_for(void **out, const struct kind *kind);
