// Unusual mappings, each of which holds the only pointers to some blocks.
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

enum {
	READ_WRITE = PROT_READ | PROT_WRITE,
	ROOTS = 100,
	ROOTS_AT = 128 << 10 // bytes into the mapping
};

static char *checked(void *mapping)
{
	if (mapping == MAP_FAILED) {
		perror("mapping");
		exit(9);
	}
	return mapping;
}

static char *map_descriptor(int fd, size_t size, int sharing)
{
	return checked(ftruncate(fd, (off_t)size) ? MAP_FAILED
						  : mmap(NULL, size, READ_WRITE, sharing, fd, 0));
}

static int create_file(void)
{
	char name[] = "mapped-XXXXXX";

	return mkstemp(name);
}

static char *map_private(size_t size)
{
	return checked(
		mmap(NULL, size, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

static char *map_shared(size_t size)
{
	return checked(mmap(NULL, size, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

static char *map_memfd(size_t size)
{
	return map_descriptor(memfd_create("roots", 0), size, MAP_SHARED);
}

static char *map_system_v(size_t size)
{
	int id = shmget(IPC_PRIVATE, size, 0600);
	void *mapping = shmat(id, NULL, 0);

	shmctl(id, IPC_RMID, NULL);
	return checked(mapping);
}

static char *map_file(size_t size)
{
	int fd = create_file();
	char *mapping = map_descriptor(fd, size, MAP_SHARED);

	close(fd);
	return mapping;
}

static char *map_private_file(size_t size)
{
	return map_descriptor(create_file(), size, MAP_PRIVATE);
}

static char *map_past_end_of_file(size_t size)
{
	int fd = create_file();
	char *mapping = map_descriptor(fd, size, MAP_SHARED);

	return checked(ftruncate(fd, 2 * ROOTS_AT + 1) ? MAP_FAILED : mapping);
}

static char *map_zero_device(size_t size)
{
	return checked(mmap(NULL, size, READ_WRITE, MAP_PRIVATE, open("/dev/zero", O_RDWR), 0));
}

static void protect(char *mapping, size_t size)
{
	mprotect(mapping, size, PROT_NONE);
}

static void withhold(char *mapping, size_t size)
{
	madvise(mapping, size, MADV_DONTDUMP);
}

// The data stays in the object, but the page tables no longer show it.
static void unmap_pages(char *mapping, size_t size)
{
	madvise(mapping, size, MADV_DONTNEED);
}

static const struct mapping_kind {
	const char *name;
	char *(*map)(size_t size);
	void (*afterwards)(char *mapping, size_t size);
} mapping_kinds[] = {
	{"private", map_private, NULL},
	{"protected", map_private, protect},
	{"dontdump", map_private, withhold},
	{"zero_device", map_zero_device, NULL},
	{"private_file", map_private_file, NULL},
	{"file", map_file, NULL},
	{"file_unmapped", map_file, unmap_pages},
	{"past_end_of_file", map_past_end_of_file, unmap_pages},
	{"memfd", map_memfd, NULL},
	{"memfd_unmapped", map_memfd, unmap_pages},
	{"shared", map_shared, NULL},
	{"shared_protected", map_shared, protect},
	{"shared_unmapped", map_shared, unmap_pages},
	{"system_v", map_system_v, NULL},
	{"system_v_unmapped", map_system_v, unmap_pages},
};
enum {
	MAPPING_KINDS = sizeof(mapping_kinds) / sizeof(*mapping_kinds)
};

__attribute__((noinline)) static void plant_roots(char *at)
{
	for (void **root = (void **)at; root < (void **)at + ROOTS; root++)
		*root = calloc(1, 100);
}

static inline char *map_with_roots(const struct mapping_kind *kind, size_t size)
{
	char *mapping = kind->map(size);

	madvise(mapping, size, MADV_NOHUGEPAGE);
	madvise(mapping, size, MADV_RANDOM); // so that a file's resident pages are those touched
	plant_roots(mapping + ROOTS_AT);
	if (kind->afterwards)
		kind->afterwards(mapping, size);
	return mapping;
}
