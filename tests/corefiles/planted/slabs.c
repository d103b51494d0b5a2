// States of jemalloc, tcmalloc and mimalloc: sparse slabs, free pages, bugs, and a second
// allocator.
//
//     slabs MODE [LIBRARY ALLOCATE FREE]
//
// It prints "ready" and waits for a line; "purge" then asks the allocator to give memory back, and
// prints "ready" again. Addresses are printed inverted.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	LARGE = 1000,
	SMALL = 100000,
	SAMPLED = 4000
};

static void *volatile kept[SMALL];
static void *(*volatile allocate)(size_t) = malloc;
static void (*volatile release)(void *) = free;

static void *filled(size_t size)
{
	return memset(allocate(size), 1, size);
}

static void free_large_blocks(void)
{
	for (int i = 0; i < LARGE; i++)
		kept[i] = filled(40000);
	for (int i = 0; i < LARGE; i++)
		if (i % 250)
			release(kept[i]);
}

static void thin_out_small_blocks(void)
{
	for (int i = 0; i < SMALL; i++)
		kept[i] = filled(128);
	for (int i = 0; i < SMALL; i++)
		if (i % 16)
			release(kept[i]), kept[i] = NULL;
}

static void make_bug(const char *mode)
{
	for (int i = 0; i < 3; i++)
		kept[i] = filled(208);
	printf("%lx\n", (unsigned long)~(uintptr_t)kept[1]);
	release(kept[1]);
	release(kept[0]);
	if (!strcmp(mode, "twice"))
		release(kept[1]);
	else
		memset(kept[1], 'A', 8);
}

__attribute__((noinline)) static void keep_much(void)
{
	for (int i = 0; i < 200; i++) // tcmalloc does not sample the first 16 MiB
		release(allocate(100000));
	for (int i = 0; i < SAMPLED; i++)
		kept[i] = allocate(3000);
}

__attribute__((noinline)) static void keep_little(void)
{
	for (int i = 0; i < SAMPLED; i++)
		kept[SAMPLED + i] = allocate(1000);
}

// A list that crosses between the two heaps at each step, and ten lost blocks in each.
__attribute__((noinline)) static void use_both(char **arguments)
{
	void *library = dlopen(arguments[0], RTLD_NOW);
	void *(*other)(size_t, int) = library ? dlsym(library, arguments[1]) : NULL;
	void (*other_free)(void *, int) = library ? dlsym(library, arguments[2]) : NULL;

	if (!other || !other_free)
		abort();
	for (int i = 0; i < 220; i++) {
		void **block = memset(i % 2 ? other(96, 0) : allocate(96), 0, 96);
		if (i >= 20) {
			block[1] = kept[0];
			kept[0] = block;
		}
	}
	other_free(other(96, 0), 0);
}

static void purge(void)
{
	int (*mallctl)(const char *, void *, size_t *, void *, size_t) =
		dlsym(RTLD_DEFAULT, "mallctl");
	void (*release_memory)(void) = dlsym(RTLD_DEFAULT, "MallocExtension_ReleaseFreeMemory");
	void (*collect)(int) = dlsym(RTLD_DEFAULT, "mi_collect");

	if (mallctl)
		mallctl("arena.4096.purge", NULL, NULL, NULL, 0);
	if (release_memory)
		release_memory();
	if (collect)
		collect(1);
}

static void use_an_explicit_cache(void)
{
	int (*mallctl)(const char *, void *, size_t *, void *, size_t) =
		dlsym(RTLD_DEFAULT, "mallctl");
	void *(*mallocx)(size_t, int) = dlsym(RTLD_DEFAULT, "mallocx");
	unsigned cache;
	size_t size = sizeof(cache);

	if (mallctl("tcache.create", &cache, &size, NULL, 0))
		abort();
	kept[0] = mallocx(208, (int)(cache + 2) << 8);
}

__attribute__((noinline)) static void wipe_stack(void)
{
	volatile char area[8192];

	for (size_t i = 0; i < sizeof(area); i++)
		area[i] = 0;
}

int main(int count, char **arguments)
{
	const char *mode = count > 1 ? arguments[1] : "";
	char input;

	puts("started"); // so that the buffer exists before any bug
	if (!strcmp(mode, "purge"))
		free_large_blocks();
	else if (!strcmp(mode, "sparse"))
		thin_out_small_blocks();
	else if (!strcmp(mode, "sampled"))
		keep_much(), keep_little();
	else if (!strcmp(mode, "explicit"))
		use_an_explicit_cache();
	else if (!strcmp(mode, "both"))
		use_both(arguments + 2);
	else
		make_bug(mode);
	wipe_stack();
	for (;;) {
		puts("ready");
		fflush(stdout);
		if (read(0, &input, 1) != 1)
			return 0;
		purge();
	}
}
