// Lays out by hand the heap of an i386 glibc up to 2.25, whose chunks are aligned to 8 bytes, for
// want of such a libc to run. Built with -m32 -nostdlib -static. It prints a manifest, as
// plant.c writes one, then "ready", and waits.
#include <stddef.h>
#include <stdint.h>

enum {
	PAGE = 4096,
	HEAP_SPAN = 1 << 20,
	RUN_SIZE = 8 * PAGE,
	MAPPED_SIZE = 40 * PAGE,
	PREV_INUSE = 1,
	IS_MMAPPED = 2,
	NON_MAIN_ARENA = 4,
	NONCONTIGUOUS = 2,
};
enum {
	WRITE = 4,
	PAUSE = 29,
	BRK = 45,
	OLD_MMAP = 90
};

struct chunk {
	size_t previous_size, size;
	struct chunk *forward, *back;
};

struct arena {
	int lock, flags;
	struct chunk *fast_bins[10], *top, *last_remainder, *bins[254];
	unsigned binmap[4];
	struct arena *next, *next_free;
#ifdef HAS_ATTACHED_THREADS // from 2.23
	size_t attached_threads;
#endif
	size_t system_mem, max_system_mem;
};

struct heap {
	struct arena *arena;
	struct heap *previous;
	size_t size, writable_size;
};

struct arena main_arena = {.next = &main_arena};
struct {
	size_t trim_threshold, top_pad, mmap_threshold, arena_test, arena_max;
	int n_mmaps, n_mmaps_max, max_n_mmaps, no_dyn_threshold;
	size_t mmapped_mem, max_mmapped_mem, max_total_mem;
	char *sbrk_base;
} parameters = {0x20000, 0x20000, 0x20000, 2, 0, 1, 65536, 1, 0, MAPPED_SIZE, MAPPED_SIZE, 0, NULL};
void *volatile root;

static uintptr_t call(int number, uintptr_t first, uintptr_t second, uintptr_t third)
{
	uintptr_t result;

	__asm__ volatile("int $0x80"
			 : "=a"(result)
			 : "a"(number), "b"(first), "c"(second), "d"(third)
			 : "memory");
	return result;
}

static char *map(size_t size)
{
	uintptr_t arguments[] = {0, size, 3, 0x22, -1, 0};

	return (char *)call(OLD_MMAP, (uintptr_t)arguments, 0, 0);
}

static void record(char state, struct chunk *chunk, size_t usable)
{
	char line[] = "? 00000000 00000000\n";

	line[0] = state;
	for (int digit = 0; digit < 8; digit++) {
		line[9 - digit] = "0123456789abcdef"[~(uintptr_t)&chunk->forward >> 4 * digit & 15];
		line[18 - digit] = "0123456789abcdef"[~usable >> 4 * digit & 15];
	}
	call(WRITE, 1, (uintptr_t)line, sizeof(line) - 1);
	if (state == 'A') {
		chunk->forward = root;
		root = &chunk->forward;
	}
}

static struct chunk *bin_head(struct arena *arena, int index)
{
	return (struct chunk *)((uintptr_t)&arena->bins[2 * index] -
				offsetof(struct chunk, forward));
}

// Anchored, lost, fast and unsorted chunks in turn, of sizes that are no multiples of 16 too.
static void fill(struct arena *arena, char *start, char *end)
{
	size_t flag = arena == &main_arena ? 0 : NON_MAIN_ARENA, previous_used = PREV_INUSE;
	struct chunk *chunk = (struct chunk *)start, *unsorted = bin_head(arena, 0);

	for (int i = 0; i < 127; i++)
		arena->bins[2 * i] = arena->bins[2 * i + 1] = bin_head(arena, i);
	for (int i = 0; i < 201; i++) {
		size_t size = 16 + 8 * (i % 7);
		struct chunk *next = (struct chunk *)((char *)chunk + size);
		chunk->size = size | previous_used | (i % 4 == 3 ? 0 : flag);
		previous_used = i % 4 == 3 ? 0 : PREV_INUSE;
		record("AUFF"[i % 4], chunk, size - sizeof(size_t));
		if (i % 4 == 2) {
			chunk->forward = arena->fast_bins[size / 8 - 2];
			arena->fast_bins[size / 8 - 2] = chunk;
		} else if (i % 4 == 3) {
			next->previous_size = size;
			chunk->forward = unsorted->forward;
			chunk->back = unsorted;
			chunk->forward->back = chunk;
			unsorted->forward = chunk;
		}
		chunk = next;
	}
	chunk->size = (end - (char *)chunk) | PREV_INUSE;
	arena->top = chunk;
	arena->system_mem = arena->max_system_mem = RUN_SIZE;
}

__attribute__((noinline)) static void plant(void)
{
	char *start = (char *)call(BRK, 0, 0, 0);
	struct heap *heap =
		(struct heap *)(((uintptr_t)map(2 * HEAP_SPAN) + HEAP_SPAN) & -HEAP_SPAN);
	struct arena *second = (struct arena *)(heap + 1);
	struct chunk *mapped = (struct chunk *)map(MAPPED_SIZE);

	call(BRK, (uintptr_t)start + RUN_SIZE, 0, 0);
	parameters.sbrk_base = start;
	fill(&main_arena, start, start + RUN_SIZE);
	*heap = (struct heap){second, NULL, RUN_SIZE, RUN_SIZE};
	fill(second, (char *)(((uintptr_t)(second + 1) + 7) & -8), (char *)heap + RUN_SIZE);
	second->flags = NONCONTIGUOUS;
	second->next = &main_arena;
	main_arena.next = second;
	mapped->size = MAPPED_SIZE | IS_MMAPPED;
	record('U', mapped, MAPPED_SIZE - 2 * sizeof(size_t));
}

void _start(void)
{
	plant();
	call(WRITE, 1, (uintptr_t) "ready\n", 6);
	for (;;)
		call(PAUSE, 0, 0, 0);
}
