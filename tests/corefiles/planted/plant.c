#include "plant.h"

#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/prctl.h>

#ifndef PR_SET_PTRACER // in old headers
#define PR_SET_PTRACER 0x59616d61
#define PR_SET_PTRACER_ANY (-1UL)
#endif

static const struct allocator usual = {malloc, free, malloc_usable_size};
const struct allocator *allocator = &usual;
uint64_t seed;

static struct {
	uintptr_t inverted, inverted_size;
	enum state state;
	const struct allocator *allocator;
} blocks[1 << 16];
static int block_count;

static struct {
	const char *name;
	void (*body)(void);
} scenarios[64];
static int scenario_count;

static __thread uint64_t random_state;
static sem_t worker_done;

void add_scenario(const char *name, void (*body)(void))
{
	scenarios[scenario_count].name = name;
	scenarios[scenario_count++].body = body;
}

void require(bool condition)
{
	if (!condition)
		_exit(1);
}

TIDY unsigned below(unsigned bound)
{
	static unsigned streams;

	if (!random_state)
		random_state = seed + 1000 * __sync_add_and_fetch(&streams, 1);
	random_state = random_state * 6364136223846793005U + 1442695040888963407U;
	return (unsigned)(random_state >> 33) % bound;
}

size_t any_size(void)
{
	unsigned roll = below(100);

	return 24 + below(roll < 60 ? 104 : roll < 90 ? 900 : 20000);
}

void *map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(memory != MAP_FAILED);
	return memory;
}

TIDY int adopt(void *block, enum state state)
{
	int id = __sync_fetch_and_add(&block_count, 1);

	require(block && id < (int)(sizeof(blocks) / sizeof(blocks[0])));
	size_t size = allocator->usable_size(block);
	// A word at a time, since memset leaves the address in registers that nothing clears.
	for (size_t i = 0; i < size / sizeof(void *); i++)
		if (((root *)block)[i])
			((root *)block)[i] = NULL;
	blocks[id].inverted = ~(uintptr_t)block;
	blocks[id].inverted_size = ~size;
	blocks[id].state = state;
	blocks[id].allocator = allocator;
	return id;
}

TIDY int plant(size_t size, enum state state)
{
	return adopt(allocator->allocate(size), state);
}

void **at(int id)
{
	return (void **)~blocks[id].inverted;
}

TIDY void hang(root *from, int id)
{
	at(id)[1] = *from;
	*from = at(id);
}

TIDY int plant_chain(int length, enum state state)
{
	int head = plant(any_size(), state == LEAKED ? UNREFERENCED : state);

	for (int last = head; --length > 0;) {
		int next = plant(any_size(), state);
		at(last)[2] = (char *)at(next) + (below(4) ? 0 : 9); // some interior pointers
		last = next;
	}
	return head;
}

static TIDY void plant_cycle(void)
{
	int one = plant(any_size(), LEAKED), other = plant(any_size(), LEAKED);

	at(one)[0] = at(other);
	at(other)[0] = at(one);
}

TIDY void plant_mix(root *from, int rounds)
{
	// Sets up this thread's cache now, not in release().
	allocator->release(allocator->allocate(1));
	while (rounds--) {
		unsigned roll = below(6);
		if (roll < 2)
			hang(from, plant_chain(1 + below(4), ANCHORED));
		else if (roll == 2)
			plant_chain(1 + below(3), LEAKED);
		else if (roll == 3)
			plant_cycle();
		else
			for (int run = 1 + below(3); run--;)
				plant(any_size(), FREED);
	}
}

TIDY void release(int share, int shares)
{
	for (int id = share; id < block_count; id += shares)
		if (blocks[id].state == FREED)
			blocks[id].allocator->release(at(id));
}

TIDY void lose_deep_in_stack(enum state state)
{
	root frame[4096];

	for (int i = 0; i < 20; i++)
		frame[i] = at(plant(any_size(), state));
	(void)frame;
}

TIDY void wipe_stack(void)
{
	volatile char area[8192];

	for (size_t i = 0; i < sizeof(area); i++)
		area[i] = 0;
}

static TIDY pthread_t start(void *(*body)(void *), intptr_t index, void *stack, size_t size)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	require(stack ? !pthread_attr_setstack(&attributes, stack, size)
		      : !pthread_attr_setstacksize(&attributes, size));
	require(!pthread_create(&thread, &attributes, body, (void *)index));
	return thread;
}

pthread_t spawn(void *(*body)(void *), intptr_t index)
{
	return start(body, index, NULL, 256 << 10);
}

pthread_t spawn_on(void *(*body)(void *), void *stack, size_t size)
{
	return start(body, 0, stack, size);
}

TIDY void park(void)
{
	wipe_stack();
	sem_post(&worker_done);
	for (;;)
		pause();
}

TIDY void await_workers(int count)
{
	while (count--)
		sem_wait(&worker_done);
	usleep(20000);
}

static TIDY void write_manifest(void)
{
	int fd = open("manifest", O_WRONLY | O_CREAT | O_TRUNC, 0644);

	for (int id = 0; id < block_count; id++) {
		char line[64];
		int length = snprintf(line, sizeof(line), "%c %lx %lx\n", blocks[id].state,
				      (unsigned long)blocks[id].inverted,
				      (unsigned long)blocks[id].inverted_size);
		require(write(fd, line, length) == length);
	}
	close(fd);
}

TIDY void await_core(void)
{
	char line[32];
	int length = snprintf(line, sizeof(line), "ready %d\n", (int)getpid());

	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // a forked child does not inherit it
	write_manifest();
	wipe_stack();
	require(write(STDOUT_FILENO, line, length) == length);
	for (;;)
		pause();
}

int main(int argc, char **argv)
{
	require(argc == 3);
	seed = strtoul(argv[2], NULL, 10);
	sem_init(&worker_done, 0, 0);
	for (int i = 0; i < scenario_count; i++) {
		if (strcmp(scenarios[i].name, argv[1]) != 0)
			continue;
		scenarios[i].body();
		wipe_stack();
		await_core();
	}
	return 1;
}
