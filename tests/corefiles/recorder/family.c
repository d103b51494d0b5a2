// Calls each of the malloc family from a function of its own, and prints what it was given.
#include "ready.h"

#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <string.h>

static void *kept[32];
static size_t kept_count;
static volatile size_t too_much = SIZE_MAX / 2;

static void keep(void *block)
{
	CHECK(block);
	kept[kept_count++] = block;
}

#define BY(name, call)                  \
	SITE void by_##name(void)       \
	{                               \
		keep(call);             \
		KEEP(kept[kept_count]); \
	}

BY(malloc, malloc(101))
BY(nothing, malloc(0))
BY(calloc, calloc(3, 34))
BY(realloc, realloc(malloc(7), 103))
BY(reallocarray, reallocarray(NULL, 4, 26))
BY(memalign, memalign(64, 105))
BY(aligned_alloc, aligned_alloc(128, 128))
BY(valloc, valloc(107))
BY(pvalloc, pvalloc(108))
BY(strdup, strdup("twelve bytes"))
BY(mapping, malloc(40000001))
BY(failed_realloc, malloc(110))

SITE void by_posix_memalign(void)
{
	void *block = NULL;

	CHECK(posix_memalign(&block, 3, 1) == EINVAL && !block);
	CHECK(posix_memalign(&block, 256, 109) == 0);
	keep(block);
	KEEP(block);
}

SITE void fail(void *block)
{
	errno = 0;
	CHECK(!realloc(block, too_much) && errno == ENOMEM);
	errno = 0;
	CHECK(!reallocarray(NULL, too_much, 4) && errno == ENOMEM);
	errno = 0;
	CHECK(!calloc(too_much + 2, 2) && errno == ENOMEM);
	errno = 0;
	CHECK(!malloc(too_much) && errno == ENOMEM);
}

SITE void come_and_go(void)
{
	for (int i = 0; i < 5000; i++) {
		errno = EDOM;
		void *block = malloc(1 + i % 300);
		KEEP(block);
		if (i % 2)
			free(block);
		else
			CHECK(!realloc(block, 0));
		CHECK(errno == EDOM);
	}
}

SITE void before_libc_has_started(void)
{
	keep(malloc(111));
	KEEP(kept[0]);
}
__attribute__((section(".preinit_array"),
	       used)) static void (*early)(void) = before_libc_has_started;

int main(void)
{
	by_malloc();
	by_nothing();
	by_calloc();
	by_realloc();
	by_reallocarray();
	by_memalign();
	by_aligned_alloc();
	by_posix_memalign();
	by_valloc();
	by_pvalloc();
	by_strdup();
	by_mapping();
	by_failed_realloc();
	fail(kept[kept_count - 1]);
	come_and_go();
	for (size_t i = 0; i < kept_count; i++)
		printf("%zu %zu\n", malloc_usable_size(kept[i]), (size_t)kept[i] % 4096);
	ready();
}
