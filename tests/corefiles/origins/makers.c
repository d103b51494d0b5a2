// Makes blocks in many ways. Prints each one's address, after the function that its origin must
// name or, where nothing can tell, after a dash.
#include "pool.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define MAKER(name)       \
	void *name(void); \
	APART void *name(void)

struct door {
	void (*open)(void);
	long state;
	char rest[200];
};

struct owner {
	uint32_t magic;
	struct owner *self;
	char *name, *title;
};

struct message {
	uint32_t magic, length;
	char text[];
};

void *(*volatile chosen_allocator)(void *, size_t);
static volatile size_t length = 333;
static const char *volatile word = "a name of some length";

static void swing(void)
{
	puts("swing");
}

static void slide(void)
{
	puts("slide");
}

static APART struct door *hang(struct door *door, void (*open)(void))
{
	door->open = open;
	door->state = 7;
	return door;
}

MAKER(make_swinging)
{
	return hang(malloc(sizeof(struct door)), swing); // the swinging door
}

MAKER(make_sliding)
{
	return hang(malloc(sizeof(struct door)), slide);
}

MAKER(make_through_hook)
{
	return pool_take(3000);
}

MAKER(make_from_product)
{
	return pool_take_zeroed("table", 50, 104);
}

MAKER(make_behind_header)
{
	struct door *door = pool_take_counted(sizeof(*door) + 400);

	door->open = swing;
	return door;
}

MAKER(make_from_table)
{
	static const struct kind kind = {"ledger", 6504};
	void *block;

	return pool_take_for(&block, &kind) ? NULL : block;
}

MAKER(make_by_unknown_pointer)
{
	struct door *door = chosen_allocator(NULL, 904);

	door->open = slide;
	door->state = 11;
	return door;
}

MAKER(make_message)
{
	size_t size = length;
	struct message *message = malloc(sizeof(*message) + size);

	message->magic = 0x5a17c3e9;
	message->length = size;
	return message;
}

MAKER(make_owner)
{
	struct owner *owner = malloc(sizeof(*owner));

	owner->magic = 0x6b2d91f3;
	owner->self = owner;
	owner->name = strdup(word);
	owner->title = NULL;
	return owner;
}

static APART void *make_privately(void)
{
	return hang(malloc(1304), swing);
}

MAKER(lead_to_private)
{
	struct door *door = make_privately();

	door->state++;
	return door;
}

MAKER(make_twin)
{
	return hang(malloc(1704), slide);
}

MAKER(make_other_twin)
{
	return hang(pool_take(1704), slide);
}

static void *allocate_for(void *context, size_t size)
{
	return context ? NULL : malloc(size);
}

static void report(const char *maker, void *block)
{
	printf("%s %p\n", maker, block);
}
#define REPORT(maker) report(#maker, maker())

int main(void)
{
	chosen_allocator = allocate_for;
	REPORT(make_swinging);
	REPORT(make_sliding);
	REPORT(make_through_hook);
	REPORT(make_from_product);
	REPORT(make_behind_header);
	REPORT(make_from_table);
	REPORT(make_by_unknown_pointer);
	REPORT(make_message);
	REPORT(lead_to_private);
	REPORT(make_twin);
	REPORT(make_other_twin);
	struct owner *owner = make_owner();
	report("make_owner", owner);
	report("make_owner", owner->name);
	report("-", memset(malloc(length * 7), 0x11, length * 7));
	// As large as a door, but none.
	report("-", memset(malloc(length - 333 + sizeof(struct door)), 0x22, sizeof(struct door)));
	puts("ready");
	fflush(stdout);
	pause();
}
