// What the recorder's test programs share.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// A function that keeps its own frame and name.
#define SITE __attribute__((noinline, used)) static
// After a call, keeps it from being a tail call or being dropped.
#define KEEP(value) ({ __asm__ volatile("" : : "r"(value) : "memory"); })
#define CHECK(condition) \
	((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))

// Waits for a core to be taken, or for the end of the input.
static inline void ready(void)
{
	char byte;

	printf("ready %d\n", getpid());
	fflush(stdout);
	KEEP(read(0, &byte, 1));
}
