// The shapes that malloc's memory takes.
#include "plant.h"

enum {
	WORKERS = 5
};

static root global;
static __thread root thread_local;
static pthread_key_t key;
static pthread_barrier_t planted;

// One thread; free chunks in every kind of bin, with lost blocks right beside them.
SCENARIO(bins)
{
	plant_mix(&global, 1000);
	release(0, 1);
}

// A main arena in pieces: the program moves the break itself, then the break cannot grow.
SCENARIO(gaps)
{
	size_t page = getpagesize();

	plant_mix(&global, 200);
	root *own = sbrk(3 * page);
	hang(&own[7], plant_chain(3, ANCHORED));
	plant_mix(&global, 300);
	char *wall = (char *)(((uintptr_t)sbrk(0) + 3 * page - 1) & -page);
	require(mmap(wall, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		wall);
	plant_mix(&global, 1200);
	release(0, 1);
}

static void *outgrow_heap(void *unused)
{
	for (int i = 0; i < (sizeof(void *) == 8 ? 700 : 30); i++) {
		plant(100000 + below(20000), below(2) ? FREED : UNREFERENCED);
		plant_mix(&global, 1);
	}
	release(0, 1);
	park();
	return unused;
}

// A thread's arena that has outgrown its first heap.
SCENARIO(heaps)
{
	spawn(outgrow_heap, 0);
	await_workers(1);
}

static TIDY void plant_mapped(size_t alignment)
{
	size_t size = (140 << 10) + below(100 << 10);
	bool is_kept = below(2);
	void *block = alignment ? memalign(alignment, size) : malloc(size);

	if (!below(4))
		block = realloc(block, size + below(1 << 20));
	int id = adopt(block, is_kept ? ANCHORED : UNREFERENCED);
	hang(&at(id)[9000], plant(any_size(), is_kept ? ANCHORED : LEAKED));
	if (is_kept)
		hang(&global, id);
}

// Chunks with a mapping of their own, some aligned or resized, among the program's own mappings.
SCENARIO(mapped)
{
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	for (int i = 0; i < 40; i++) {
		plant_mapped(i % 2 ? 0 : 32 << below(17));
		if (i % 8 == 0)
			hang((root *)map(64 << 10) + 100, plant_chain(3, ANCHORED));
	}
}

static TIDY void plant_under_key(void)
{
	pthread_setspecific(key, at(plant_chain(3, ANCHORED)));
}

static void *share_work(void *index)
{
	root on_stack = NULL;

	plant_mix(&on_stack, 100);
	plant_mix(&thread_local, 100);
	plant_under_key();
	pthread_barrier_wait(&planted);
	release((intptr_t)index, WORKERS + 1);
	park();
	return NULL;
}

static void run_threads(int workers)
{
	pthread_key_create(&key, NULL);
	pthread_barrier_init(&planted, NULL, workers + 1);
	plant_mix(&thread_local, 100);
	for (int i = 0; i < workers; i++)
		spawn(share_work, i);
	pthread_barrier_wait(&planted);
	for (int share = workers; share <= WORKERS; share++)
		release(share, WORKERS + 1);
	await_workers(workers);
}

// Six arenas; blocks freed by other threads; anchors on stacks, in TLS and under a pthread key.
SCENARIO(threads)
{
	run_threads(WORKERS);
}

// A little of everything that differs between releases, for the stored cores.
SCENARIO(layout)
{
	mallopt(M_MMAP_THRESHOLD, 128 << 10);
	plant_mapped(0);
	plant_mapped(256);
	run_threads(1);
}

// No call of malloc at all.
SCENARIO(untouched)
{
}

static void *plant_one(void *unused)
{
	root on_stack = NULL;

	hang(&on_stack, plant(40, ANCHORED));
	plant(40, UNREFERENCED);
	free(malloc(100));
	park();
	return unused;
}

// With `seed` for a scale: 20 gives 3,000 threads, 50,000 mapped chunks and 60,000 mappings.
SCENARIO(crowd)
{
	size_t page = getpagesize(), count = 2700 * seed;

	for (size_t i = 0; i < 150 * seed; i++)
		spawn(plant_one, 0);
	await_workers(150 * seed);
	char *striped = map(count * page);
	for (size_t i = 0; i < count; i++) {
		striped[i * page] = 1;
		require(i % 2 || !mprotect(striped + i * page, page, PROT_READ));
	}
	mallopt(M_MMAP_THRESHOLD, 0);
	for (size_t i = 0; i < 2500 * seed; i++)
		if (i % 2)
			hang(&global, plant(5000, ANCHORED));
		else
			plant(5000, UNREFERENCED);
}
