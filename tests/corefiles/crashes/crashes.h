// For programs that die of one bug each, chosen by name. Each block that a case makes is announced
// with a tag, so that a report on one run can be matched with a core of another.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

struct crash_case {
	const char *name;
	void (*run)(void);
};

// clang-format off
#define CASE(name) {#name, name}
// clang-format on

static unsigned announced;

// It leaves the heap alone.
APART static void announce(const char *tag, const void *block)
{
	char line[96];
	int length = snprintf(line, sizeof(line), "block %s#%u %p\n", tag, announced++, block);

	if (write(STDOUT_FILENO, line, length) != length)
		_exit(2);
}

// The compiler knows nothing of the result, as if it came from another file.
APART static void *opaque(void *pointer)
{
	__asm__ volatile("" : "+r"(pointer) : : "memory");
	return pointer;
}

APART static void *make(const char *tag, size_t size)
{
	void *block = calloc(1, size);

	announce(tag, block);
	return opaque(block);
}

// Some used and free blocks of many sizes, with stale pointers to the free ones.
APART static void make_background(void)
{
	static void *volatile blocks[300];

	for (int i = 0; i < 300; i++)
		blocks[i] = memset(malloc(20 + i % 30 * 8), 0, 20);
	for (int i = 0; i < 300; i += 7)
		free(blocks[i]);
}

static int run_case(const struct crash_case *cases, size_t count, const char *name)
{
	for (size_t i = 0; i < count && !name; i++)
		puts(cases[i].name);
	alarm(3); // some allocators turn a stale list into a ring
	make_background();
	announced = 0; // a library may have made blocks at its start
	for (size_t i = 0; i < count && name; i++)
		if (!strcmp(cases[i].name, name))
			cases[i].run();
	return 0;
}
