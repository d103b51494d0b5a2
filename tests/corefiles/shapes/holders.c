// Structures without types, with the cursors, back pointers and leftovers of real programs.
// Usage: holders CASE
#include "recorder/ready.h"

#include <string.h>

enum {
	MANY = 10000,
	BODY = 800
};

struct message {
	struct message *next, *previous;
	char *body;
};

struct branch {
	struct branch *left, *right, *parent;
	char key[48];
};

struct settings {
	long level;
	void *unset[10];
};

struct {
	struct message *head, *tail;
} g_queue;
struct message *g_cursor, **g_buckets, **g_clients;
struct settings *g_settings;
struct branch *g_tree;
void *g_chain;

SITE struct message *push(struct message **head, size_t size)
{
	struct message *message = calloc(1, sizeof(*message));

	message->body = memset(malloc(size), 'm', size);
	message->next = *head;
	if (*head)
		(*head)->previous = message;
	return *head = message;
}

SITE void head_and_tail(void)
{
	g_queue.tail = push(&g_queue.head, BODY);
	for (int i = 1; i < MANY; i++)
		push(&g_queue.head, BODY);
}

SITE struct message *middle_of_queue(void)
{
	struct message *middle = NULL;

	for (int i = 0; i < MANY; i++) {
		struct message *message = push(&g_queue.head, BODY);
		middle = i == MANY / 2 ? message : middle;
	}
	return middle;
}

SITE void cursor(void)
{
	g_cursor = middle_of_queue();
}

SITE void leftover(void)
{
	struct settings *earlier = malloc(sizeof(*earlier));

	earlier->unset[4] = middle_of_queue();
	KEEP(earlier);
	free(earlier);
	g_settings = malloc(sizeof(*g_settings));
	g_settings->level = 0;
}

SITE void table(void)
{
	g_buckets = (struct message **)calloc(MANY / 4, sizeof(void *));
	for (int i = 0; i < MANY; i++)
		push(&g_buckets[i % (MANY / 4)], BODY);
}

SITE void tree(void)
{
	for (unsigned i = 0; i < MANY; i++) {
		struct branch *added = calloc(1, sizeof(*added)), **place = &g_tree;
		snprintf(added->key, sizeof(added->key), "/key/%u", i * 2654435761U);
		for (; *place; place = strcmp(added->key, (*place)->key) < 0 ? &(*place)->left
									     : &(*place)->right)
			added->parent = *place;
		*place = added;
	}
}

// One of the clients has nearly all of the messages.
SITE void clients(size_t count)
{
	g_clients = (struct message **)calloc(1000, sizeof(void *));
	for (size_t i = 0; i < count; i++) {
		struct message **client = (struct message **)calloc(12, sizeof(void *));
		g_clients[i] = (struct message *)client;
		for (int messages = i == 1 ? MANY : 2; messages--;)
			push(&client[3], BODY);
	}
}

SITE void three_clients(void)
{
	clients(3);
}

SITE void thousand_clients(void)
{
	clients(1000);
}

SITE void long_chain(void)
{
	for (int i = 0; i < 1100 * MANY; i++) {
		void **link = (void **)malloc(24);
		*link = g_chain;
		g_chain = (void *)link;
	}
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the point
SITE void descend(long depth)
{
	void *volatile held = depth % 1000 ? NULL : malloc(100);

	if (depth)
		descend(depth - 1);
	else
		ready();
	KEEP(held);
}

SITE void recursion(void)
{
	descend(200L * MANY);
}

SITE void wipe_stack(void)
{
	char below[1 << 14] = {0};

	KEEP(below);
}

int main(int argc, char **argv)
{
#define CASE(name)          \
	{                   \
#name, name \
	}
	static const struct {
		const char *name;
		void (*build)(void);
	} cases[] = {
		CASE(head_and_tail), CASE(cursor),	  CASE(leftover),	  CASE(table),
		CASE(tree),	     CASE(three_clients), CASE(thousand_clients), CASE(long_chain),
		CASE(recursion)};

	CHECK(argc == 2);
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		if (!strcmp(argv[1], cases[i].name))
			cases[i].build();
	wipe_stack();
	ready();
	return 0;
}
