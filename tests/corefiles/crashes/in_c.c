// The usual ways for a C program to die.
#include "crashes.h"

#include <assert.h>
#include <pthread.h>
#include <signal.h>

struct config {
	long timeout, retries;
};

struct session {
	struct config *config;
	char *user;
	long id;
	void (*on_close)(struct session *);
	char *buffer;
};

struct node {
	struct node *next;
	long value;
	char label[24];
};

struct server {
	long port;
	struct session *current;
	struct node *queue;
};

static struct server *server;
static struct config defaults = {30, 3};
static volatile long sink;

static void say_goodbye(struct session *session)
{
	sink = session->id;
}

APART static struct session *open_session(size_t size)
{
	struct session *session = make("session", size);

	server = server ? server : make("server", sizeof(*server));
	session->config = &defaults;
	session->user = strcpy(make("user", 100), "alice");
	session->id = 7781;
	session->on_close = say_goodbye;
	session->buffer = make("buffer", 300);
	return server->current = session;
}

APART static void drop(void *block)
{
	free(block);
	sink++;
}

APART static long timeout_of(const struct session *session)
{
	return session->config->timeout; // NOLINT(clang-analyzer-core.NullDereference): on purpose
}

static void stale_field(void)
{
	drop(open_session(sizeof(struct session)));
	sink = timeout_of(server->current);
}

static void stale_write(void)
{
	drop(open_session(sizeof(struct session)));
	server->current->config->retries = 0;
}

static void stale_string(void)
{
	drop(open_session(sizeof(struct session)));
	sink = (long)strlen(server->current->user);
}

static void stale_printf(void)
{
	char line[64];

	drop(open_session(sizeof(struct session)));
	sink = snprintf(line, sizeof(line), "%ld: %s left", sink, server->current->user);
}

static void stale_copy(void)
{
	static char name[64];

	drop(open_session(sizeof(struct session)));
	memcpy(opaque(name), server->current->user, sink + 40);
}

static void stale_callback(void)
{
	struct timer {
		void (*fire)(void *);
		void *argument;
	} *timer = make("timer", sizeof(*timer));

	timer->fire = drop;
	drop(timer);
	timer->fire(timer->argument);
}

APART static void close_session(struct session *session)
{
	free(session->buffer);
	session->buffer = NULL;
	session->on_close = NULL;
	drop(session);
}

static void stale_cleared(void)
{
	close_session(open_session(sizeof(struct session)));
	server->current->buffer[0] = 'x';
}

static void stale_null_call(void)
{
	close_session(open_session(sizeof(struct session)));
	server->current->on_close(server->current);
	sink++;
}

static void stale_poisoned(void)
{
	struct session *session = open_session(sizeof(*session));

	drop(memset(session, 0xdd, sizeof(*session)));
	sink = (unsigned char)server->current->buffer[3];
}

// The block merges with the free one before it.
static void stale_merged(void)
{
	void *before = make("before", 5000);
	struct session *session = open_session(4000);

	drop(make("spare", 10));
	make("after", 6000);
	drop(before);
	close_session(session);
	sink = (unsigned char)server->current->buffer[8];
}

static void stale_mapped(void)
{
	long *table = make("table", 1 << 20);

	drop(table);
	sink = table[sink + 1000];
}

APART static struct node *make_list(int length)
{
	struct node *first = NULL;

	while (length--) {
		struct node *node = make("node", sizeof(*node));
		*node = (struct node){first, length, "job"};
		first = node;
	}
	return first;
}

APART static long sum_of(const struct node *list)
{
	long sum = 0;

	for (; list; list = list->next)
		sum += list->value;
	return sum;
}

static void stale_in_list(void)
{
	static struct node *queue;
	struct node *node = queue = make_list(20);

	for (int i = 0; i < 12; i++)
		node = node->next;
	drop(node);
	sink = sum_of(queue);
}

static void free_while_walking(void)
{
	for (struct node *node = make_list(5); node; node = node->next)
		drop(node);
}

static void stale_after_realloc(void)
{
	struct config **table = make("table", 4 * sizeof(*table));

	table[0] = table[1] = &defaults;
	make("after", 4 * sizeof(*table));
	struct config **old = opaque(table);
	announce("grown", realloc(table, 4000));
	sink = old[1]->timeout + old[0]->timeout;
}

static void *use_session(void *unused)
{
	sink = timeout_of(server->current);
	return unused;
}

static void stale_in_thread(void)
{
	pthread_t thread;

	drop(open_session(sizeof(struct session)));
	pthread_create(&thread, NULL, use_session, NULL);
	pthread_join(thread, NULL);
}

static void log_and_abort(int number)
{
	sink = number;
	abort();
}

static void stale_under_handler(void)
{
	signal(SIGSEGV, log_and_abort);
	stale_field();
}

static void stale_reused(void)
{
	drop(open_session(2000));
	memset(make("text", 2000), 'm', 1999);
	sink = timeout_of(server->current);
}

APART static void destroy_session(struct session *session)
{
	free(session->user);
	drop(session);
}

static void destroyed_twice(void)
{
	destroy_session(open_session(sizeof(struct session)));
	destroy_session(server->current);
}

static void freed_twice(void)
{
	struct session *session = open_session(sizeof(*session));

	drop(session->buffer);
	drop(session->user);
	free(session->buffer);
	sink++;
}

static void freed_twice_large(void)
{
	char *first = make("first", 3000), *second = make("second", 3000);

	make("after", 3000);
	drop(first);
	drop(second);
	drop(second);
}

static void freed_twice_at_top(void)
{
	char *last = make("last", 9000);

	drop(last);
	drop(last);
}

static void freed_twice_mapped(void)
{
	char *large = make("large", 1 << 20);

	drop(large);
	drop(large);
}

static void free_advanced(void)
{
	char *line = strcpy(make("line", 120), "                value");

	while (*line == ' ')
		line++;
	free(line);
	sink++;
}

static void free_member(void)
{
	drop(make_list(3)->next->label);
}

static void realloc_advanced(void)
{
	char *text = make("text", 200);

	sink = (long)realloc(opaque(text + 3), 400);
}

static void overflow_then_free(void)
{
	char *name = make("name", 2008), *next = make("next", 2008);

	make("after", 2008);
	memset(name, 'x', 2030 + sink);
	drop(next);
}

static void overflow_into_pointer(void)
{
	char *name = make("name", 1208);
	struct session *session = open_session(1208);

	memset(name, 'x', 1240 + sink);
	sink = timeout_of(session);
}

static void overflow_into_top(void)
{
	memset(make("last", 9000), 0xee, 9032 + sink);
	make("more", 9000);
}

static void wild_index(void)
{
	int *counts = make("counts", 400);

	for (long i = 100; i; i *= 64)
		counts[i + sink]++;
}

static void written_after_free(void)
{
	struct node *node = make("node", 2000);

	make("after", 2000);
	drop(node);
	node->value = 12345678;
	make("more", 3000);
}

// The rest are no bugs of the heap.

static void null_field(void)
{
	open_session(sizeof(struct session))->config = NULL;
	sink = timeout_of(server->current);
}

// The null was read before its block was freed.
static void null_after_free(void)
{
	struct node *last = make_list(1);
	struct session *session = open_session(sizeof(*session));

	session->buffer = NULL;
	char *buffer = ((struct session *)opaque(session))->buffer;
	drop(session);
	drop(last);
	*buffer = 1;
}

static void null_string(void)
{
	drop(make_list(2));
	sink = (long)strlen(opaque(NULL));
}

static void null_call(void)
{
	open_session(sizeof(struct session))->on_close = NULL;
	((struct server *)opaque(server))->current->on_close(NULL);
	sink++;
}

static void wild_number(void)
{
	drop(make_list(2));
	sink = *(long *)opaque((void *)0x12345678);
}

// NOLINTNEXTLINE(misc-no-recursion): it is meant to
APART static long descend(long depth)
{
	volatile char room[200];

	room[0] = (char)depth;
	return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

static void endless_recursion(void)
{
	sink = descend(0);
}

static void plain_abort(void)
{
	drop(open_session(sizeof(struct session)));
	abort();
}

static void failed_assertion(void)
{
	drop(make_list(2));
	assert(sink == 5);
}

static void free_of_global(void)
{
	drop(&defaults);
}

int main(int count, char **arguments)
{
	static const struct crash_case cases[] = {
		CASE(stale_field),	   CASE(stale_write),	      CASE(stale_string),
		CASE(stale_printf),	   CASE(stale_copy),	      CASE(stale_callback),
		CASE(stale_cleared),	   CASE(stale_null_call),     CASE(stale_poisoned),
		CASE(stale_merged),	   CASE(stale_mapped),	      CASE(stale_in_list),
		CASE(free_while_walking),  CASE(stale_after_realloc), CASE(stale_in_thread),
		CASE(stale_under_handler), CASE(stale_reused),	      CASE(destroyed_twice),
		CASE(freed_twice),	   CASE(freed_twice_large),   CASE(freed_twice_at_top),
		CASE(freed_twice_mapped),  CASE(free_advanced),	      CASE(free_member),
		CASE(realloc_advanced),	   CASE(overflow_then_free),  CASE(overflow_into_pointer),
		CASE(overflow_into_top),   CASE(wild_index),	      CASE(written_after_free),
		CASE(null_field),	   CASE(null_after_free),     CASE(null_string),
		CASE(null_call),	   CASE(wild_number),	      CASE(endless_recursion),
		CASE(plain_abort),	   CASE(failed_assertion),    CASE(free_of_global),
	};

	return run_case(cases, sizeof(cases) / sizeof(*cases), count > 1 ? arguments[1] : NULL);
}
