// Processes that are unusual but healthy, and ones whose cores lack something.
#include "plant.h"

#include <dlfcn.h>
#include <fcntl.h>

enum {
	LARGE = 1 << 20,
	IS_MMAPPED = 2
};

static root global;
static struct allocator second;

static void *use_second_libc(void *unused)
{
	plant_mix(&global, 200);
	park();
	return unused;
}

// dlmopen brings a second malloc, with its own arenas, caches and totals.
SCENARIO(second_libc)
{
	void *libc = dlmopen(LM_ID_NEWLM, "libc.so.6", RTLD_NOW);

	require(libc);
	second = (struct allocator){dlsym(libc, "malloc"), dlsym(libc, "free"),
				    dlsym(libc, "malloc_usable_size")};
	plant_mix(&global, 300);
	plant(LARGE, UNREFERENCED);
	allocator = &second;
	plant_mix(&global, 1000);
	plant(LARGE, UNREFERENCED);
	spawn(use_second_libc, 0);
	await_workers(1);
	release(0, 1);
}

// The first whole page of a block.
static root *page_in(int id)
{
	return (root *)(((uintptr_t)at(id) + 64 + getpagesize()) & -(uintptr_t)getpagesize());
}

static TIDY void protect_part(size_t size, int protection, bool is_written)
{
	int id = plant(size, ANCHORED);

	hang(&global, id);
	if (is_written)
		hang(page_in(id), plant_chain(3, ANCHORED));
	require(!mprotect((void *)page_in(id), getpagesize(), protection));
}

static TIDY void protect_own(int protection)
{
	root *own = map(getpagesize());

	hang(own, plant_chain(3, ANCHORED));
	require(!mprotect((void *)own, getpagesize(), protection));
}

static TIDY void protect_with_header(int protection)
{
	int id = plant(LARGE, ANCHORED);

	hang(&global, id);
	require(!mprotect((void *)((uintptr_t)at(id) & -(uintptr_t)getpagesize()), LARGE,
			  protection));
}

static void *protect_all_kinds(void *is_worker)
{
	static const int protections[] = {PROT_NONE, PROT_READ, PROT_READ | PROT_EXEC};

	for (int i = 0; i < 3; i++) {
		for (int is_written = 0; is_written < 2; is_written++) {
			protect_part(3 * getpagesize(), protections[i], is_written);
			protect_part(LARGE, protections[i], is_written);
			plant_mix(&global, 20);
		}
		protect_own(protections[i]);
		protect_with_header(protections[i]);
	}
	if (is_worker)
		park();
	return NULL;
}

// Pages of the heap, and of the program's own, that can no longer be written or even read.
SCENARIO(protected)
{
	protect_all_kinds(NULL);
	spawn(protect_all_kinds, 1);
	await_workers(1);
	release(0, 1);
}

// Makes the page look like the start of a mapped chunk.
static TIDY void imitate_mapped(void *page, size_t length)
{
	size_t offset = sizeof(size_t) == 4 ? 8 : 0, *header = (size_t *)((char *)page + offset);

	header[0] = offset;
	header[1] = (length - offset) | IS_MMAPPED;
}

static TIDY void imitate_in_blocks(void)
{
	int large = plant(LARGE, ANCHORED), small = plant(3 * getpagesize(), ANCHORED);

	hang(&global, large);
	hang(&global, small);
	imitate_mapped((void *)page_in(large), 2 * getpagesize());
	imitate_mapped((void *)page_in(small), getpagesize());
	for (size_t i = 4; i < 200; i += 4) // a row of small chunks
		((size_t *)at(small))[i - 1] = 4 * sizeof(size_t) | 1;
}

// A copy of a secondary heap's first pages, arena and all, at an address that a heap could have.
static TIDY void copy_heap(void)
{
	uintptr_t span = sizeof(void *) == 8 ? 64 << 20 : 1 << 20;
	int id = plant(24, ANCHORED);
	char *space = mmap(NULL, 2 * span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *copy = (char *)(((uintptr_t)space + span) & -span);

	hang(&global, id);
	require(space != MAP_FAILED && !mprotect(copy, 1 << 16, PROT_READ | PROT_WRITE));
	memcpy(copy, (void *)((uintptr_t)at(id) & -span), (uintptr_t)at(id) % span);
	munmap(space, copy - space);
	munmap(copy + (1 << 16), space + 2 * span - copy - (1 << 16));
}

static void *imitate_heap(void *unused)
{
	copy_heap();
	hang(&global, plant(1000, ANCHORED)); // takes the address that the copy has for top
	plant_mix(&global, 50);
	park();
	return unused;
}

// The program's data looks like malloc's: in its own mappings, and inside its blocks.
SCENARIO(imitations)
{
	for (int i = 0; i < 3; i++) {
		root *own = map(LARGE);
		imitate_mapped((void *)own, LARGE >> i);
		hang(own + 100, plant_chain(3, ANCHORED));
		plant(LARGE / 3, UNREFERENCED);
		imitate_in_blocks();
	}
	// One that claims most of the address space, where doubling an alignment wraps around.
	imitate_mapped(map(LARGE), SIZE_MAX / 4 * 3 & -(size_t)getpagesize());
	spawn(imitate_heap, 0);
	await_workers(1);
	release(0, 1);
}

static TIDY void hang_tagged(root *from, int id)
{
	*from = (void *)((uintptr_t)at(id) | (uintptr_t)(1 + below(255))
						     << (8 * sizeof(void *) - 8));
}

// Pointers whose top byte is set, which aarch64 ignores.
SCENARIO(tagged)
{
	root *link = &global;

	for (int i = 0; i < 50; i++) {
		int id = plant(any_size(), ANCHORED);
		hang_tagged(link, id);
		link = at(id);
		plant_chain(2, LEAKED);
	}
}

// The only pointer to a chain is in a page of the heap that is left out of the dump.
SCENARIO(undumped_heap)
{
	int id = plant(seed, ANCHORED);

	hang(&global, id);
	hang(page_in(id), plant_chain(3, ANCHORED));
	plant_mix(&global, 50);
	require(!madvise((void *)page_in(id), getpagesize(), MADV_DONTDUMP));
}

// The same in a mapping of the program's, which no reader can tell from an untouched one.
SCENARIO(undumped_mapping)
{
	root *own = map(LARGE);

	hang(own, plant_chain(3, LEAKED));
	require(!madvise((void *)own, LARGE, MADV_DONTDUMP));
}

SCENARIO(undumped_file)
{
	int fd = open("table", O_RDWR | O_CREAT, 0644);

	require(!ftruncate(fd, LARGE));
	root *shared = mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	require(shared != MAP_FAILED);
	hang(shared, plant_chain(3, LEAKED));
}
