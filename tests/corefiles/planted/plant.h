// Programs that build a heap whose right answer is known.
//
// A scenario plants blocks, says what each one is, and returns. The harness then writes a line a
// block to the file "manifest" (state, ~address, ~usable size), wipes its stack and registers,
// prints "ready" and waits. Addresses are only ever kept inverted, so the harness anchors nothing.
#pragma once

#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// For a function that handles addresses: it leaves none in a register.
#define TIDY __attribute__((noinline, zero_call_used_regs("all")))

#define SCENARIO(name)                                            \
	static TIDY void name(void);                              \
	__attribute__((constructor)) static void add_##name(void) \
	{                                                         \
		add_scenario(#name, name);                        \
	}                                                         \
	static TIDY void name(void)

enum state {
	ANCHORED = 'A',
	LEAKED = 'L',
	UNREFERENCED = 'U',
	FREED = 'F',
	EITHER = 'E', // used, and only stale words that cannot be told from live ones point at it
};

struct allocator {
	void *(*allocate)(size_t);
	void (*release)(void *);
	size_t (*usable_size)(void *);
};

typedef void *volatile root;

// What plant() takes its blocks from.
extern const struct allocator *allocator;
// The program's second argument.
extern uint64_t seed;

void add_scenario(const char *name, void (*body)(void));
void require(bool condition);
unsigned below(unsigned bound);
// A size that may reach any kind of bin.
size_t any_size(void);
void *map(size_t size);

// Each zeroes a fresh block, records it and returns its id.
int adopt(void *block, enum state state);
int plant(size_t size, enum state state);
void **at(int id);
// Hangs a block from a root, in front of what was there. It takes the block's second word.
void hang(root *from, int id);
// Returns the head. A leaked chain's head is unreferenced.
int plant_chain(int length, enum state state);
// Anchored chains under `from`, lost chains, lost cycles and blocks to free, interleaved.
void plant_mix(root *from, int rounds);
// Frees the FREED blocks whose id is `share` modulo `shares`. Nothing may be allocated afterwards.
void release(int share, int shares);
// Leaves the only pointers to some blocks far below the caller's frame.
void lose_deep_in_stack(enum state state);

void wipe_stack(void);
pthread_t spawn(void *(*body)(void *), intptr_t index);
// The same on a stack that the caller provides.
pthread_t spawn_on(void *(*body)(void *), void *stack, size_t size);
// Ends a worker's part: lets await_workers() go on, and sleeps until the core is taken.
void park(void);
void await_workers(int count);
// Does not return. The harness calls it after a scenario that does.
void await_core(void);
