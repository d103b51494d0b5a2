// Commits heap bugs to order, prints "culprit ADDRESS" for each, and aborts, unless malloc has
// done so first. The arguments are settings, NAME=VALUE, and the bugs that use them:
//
//     bugs size=72 state=cached length=9 overflow  state=small offset=8 length=8 write  churn
//
//   overflow    `length` bytes past the end of a block, whose neighbour has `other` bytes and
//   `state` underflow   `length` bytes, from `offset` bytes before a block write       `length`
//   bytes at `offset` in a block that is in `state`; a negative one counts
//               from its end
//   relink      stores a pointer to a live block at `offset` in a block that is in `state`
//   twice       frees a block that is in `state` again, with `other` blocks freed in between
//   inside      frees a pointer `offset` bytes into a block, where a size of `other` precedes it
//   plant       `length` blocks, some of them freed
//   row         `length` blocks of `size`
//   churn       `length` calls of malloc and free, in the sizes used so far and others
//   release     frees the neighbour of the last overflow
//   thread      runs the rest in a second thread, and so in a secondary arena
//
// `byte` is what a bug writes and `fill` what blocks hold: a value, TEXT, NOISE or UNTOUCHED.
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	TEXT = 256,
	NOISE,
	UNTOUCHED
};
enum {
	WORD = sizeof(size_t),
	LARGEST_CACHE = 16,
	SORTING_SIZE = 100000
};

static long size = 72, other = 72, length = WORD, offset, byte = 'A', fill = 'k', seed = 1, lose;
static const char *state = "used";
static char *volatile blocks[20000];
static int block_count, neighbour;

// Hides from the compiler what happens to a block.
static void (*volatile drop)(void *) = free;
static void *(*volatile take_raw)(size_t) = malloc;

static unsigned below(unsigned bound)
{
	static uint64_t dice;

	dice = (dice + seed) * 6364136223846793005U + 1442695040888963407U;
	return (unsigned)(dice >> 33) % bound;
}

static void paint(volatile char *bytes, long count, long with)
{
	for (long i = 0; i < count && with != UNTOUCHED; i++)
		bytes[i] = (char)(with == TEXT	  ? 'a' + below(26)
				  : with == NOISE ? below(256)
						  : with);
}

static char *take(size_t bytes)
{
	char *block = take_raw(bytes);

	paint(block, (long)bytes, fill);
	blocks[block_count++] = block;
	return block;
}

static int is(const char *name)
{
	return !strcmp(state, name);
}

static void announce(const void *culprit)
{
	char line[32]; // printf would call malloc
	int count = snprintf(line, sizeof(line), "culprit %lx\n", (unsigned long)culprit);

	if (write(STDOUT_FILENO, line, count) != count)
		_exit(1);
}

// Takes blocks until two lie side by side.
static char *take_pair(size_t first_size, size_t second_size, char **second)
{
	for (;;) {
		char *first = take(first_size);
		*second = take(second_size);
		neighbour = block_count - 1;
		if (is("mapped") &&
		    (uintptr_t)(first - *second) - malloc_usable_size(*second) <= 16) {
			char *lower = *second;
			*second = first;
			neighbour--;
			return lower;
		}
		if (*second == first + malloc_usable_size(first) + WORD)
			return first;
	}
}

static char *take_apart(size_t bytes)
{
	char *guard;

	return take_pair(bytes, bytes, &guard);
}

// Frees a block into `state`: cached, or past a full cache into fast, unsorted or sorted.
static void put(char *block)
{
	char *fillers[LARGEST_CACHE];
	size_t bytes = malloc_usable_size(block);
	int count = is("cached") ? 2 : bytes > 1032 ? 0 : LARGEST_CACHE;

	if (is("used") || is("top") || is("mapped"))
		return;
	for (int i = 0; i < count; i++)
		fillers[i] = take_apart(bytes);
	for (int i = 0; i < count; i++)
		drop(fillers[i]);
	drop(block);
	if (is("sorted"))
		take(SORTING_SIZE);
}

// Only the top chunk is large and ends with a page.
static int is_last(char *block)
{
	char *field = block + malloc_usable_size(block);
	size_t next_size = *(volatile size_t *)field & ~(size_t)7;

	return next_size > 256 && (uintptr_t)(field - WORD + next_size) % 4096 == 0;
}

static void overflow(void)
{
	char *victim, *block;

	if (is("top")) {
		do
			block = take(size);
		while (!is_last(block));
	} else {
		block = take_pair(size, other, &victim);
		take(other);
		put(victim);
	}
	announce(block);
	long usable = (long)malloc_usable_size(block), start = offset ? usable : 0;
	// A terminator ends a text.
	paint(block + start, usable - start, !byte && length == 1 ? TEXT : byte);
	paint(block + usable, length, byte);
}

static void underflow(void)
{
	char *block;

	if (block_count)
		take_pair(other, size, &block);
	else
		block = take(size);
	take(size);
	announce(block);
	paint(block - offset, length, byte);
}

static void write_after_free(void)
{
	char *block = take_apart(size);
	long usable = (long)malloc_usable_size(block),
	     start = offset < 0 ? usable + offset : offset;

	put(block);
	announce(block);
	paint(block + start, length < usable - start ? length : usable - start, byte);
}

static void relink(void)
{
	char *block = take_apart(size), *live = take_apart(size);

	put(block);
	announce(block);
	*(char *volatile *)(block + offset) = live;
}

static void twice(void)
{
	char *between[4] = {0}, *block;

	for (int i = 0; i < other && i < 4; i++)
		between[i] = take_apart(size);
	block = is("top") ? take(size) : take_apart(size);
	if (is("top"))
		drop(block);
	put(block);
	for (int i = 0; i < 4; i++)
		drop(between[i]);
	announce(block);
	paint(block + WORD, length, 0); // the key by which free() would know
	drop(block);
}

static void inside(void)
{
	char *block = take_apart(size);

	announce(block);
	memcpy(block + offset - WORD, &other, WORD);
	drop(block + offset);
}

static size_t any_size(void)
{
	unsigned roll = below(100);

	return 1 + (roll < 60 ? below(128) : roll < 92 ? below(900) : below(6000));
}

static void plant(void)
{
	int first = block_count;

	for (long i = 0; i < length; i++) {
		take(any_size());
		int chosen = first + (int)below(block_count - first);
		if (below(3) == 0) {
			drop(blocks[chosen]);
			blocks[chosen] = NULL;
		}
	}
}

static void row(void)
{
	for (long i = 0; i < length; i++)
		take(size);
}

static void churn(void)
{
	int first = block_count;

	for (long i = 0; i < length; i++) {
		take(below(3) ? any_size() : (size_t)(below(2) ? size : other));
		int chosen = first + (int)below(block_count - first);
		if (below(2)) {
			drop(blocks[chosen]);
			blocks[chosen] = NULL;
		}
	}
}

static void release(void)
{
	drop(blocks[neighbour]);
}

static const struct {
	const char *name;
	long *setting;
	void (*action)(void);
} words[] = {
	{"size=", &size, NULL},
	{"other=", &other, NULL},
	{"length=", &length, NULL},
	{"offset=", &offset, NULL},
	{"byte=", &byte, NULL},
	{"fill=", &fill, NULL},
	{"seed=", &seed, NULL},
	{"lose=", &lose, NULL},
	{"overflow", NULL, overflow},
	{"underflow", NULL, underflow},
	{"write", NULL, write_after_free},
	{"relink", NULL, relink},
	{"twice", NULL, twice},
	{"inside", NULL, inside},
	{"plant", NULL, plant},
	{"row", NULL, row},
	{"churn", NULL, churn},
	{"release", NULL, release},
};

static void *obey(void *arguments)
{
	for (char **word = arguments; *word; word++) {
		pthread_t thread;
		pthread_attr_t attributes;
		if (!strcmp(*word, "thread")) {
			pthread_attr_init(&attributes);
			pthread_attr_setstacksize(&attributes, 32 << 10);
			pthread_create(&thread, &attributes, obey, word + 1);
			pthread_join(thread, NULL);
		}
		if (!strncmp(*word, "state=", 6))
			state = *word + 6;
		for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
			size_t name_length = strlen(words[i].name);
			if (strncmp(*word, words[i].name, name_length) != 0)
				continue;
			if (words[i].setting)
				*words[i].setting = strtol(*word + name_length, NULL, 0);
			else
				words[i].action();
		}
	}
	// With `lose`, no pointer helps to tell a real chunk from bytes that look like one.
	for (int i = 0; i < block_count && lose; i++)
		blocks[i] = NULL;
	abort();
}

int main(int argc, char **argv)
{
	(void)argc;
	obey(argv + 1);
}
