// Lays out a heap as Google's TCMalloc does in MongoDB 8, whose own cores are too large to store.
// Usage: google_tcmalloc threads|processors|torn
//
// There are two spans. That of 16 bytes has 6 of its 512 blocks free; that of 128 bytes has 4 of 64
// free in the span, one in a transfer cache, and one in a thread's or a processor's cache.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	CLASSES = 10,
	PAGE = 8192,
	LEAF_PAGES = 1 << 15,
	SMALL = 2,
	LARGER = 7
};

struct span {
	uint64_t links[2];
	uint16_t held, head, out, cached;
	uint64_t first_page, pages;
	union {
		uint64_t bitmap;
		uint16_t offsets[4];
	};
};

struct records {
	uint8_t classes[LEAF_PAGES];
	struct span *leaf[LEAF_PAGES];
	struct span spans[2];
	char *transferred[1];
	uint64_t thread_cache[2 * CLASSES * 3 + 6];
	_Alignas(4096) uint64_t processor_cache[512];
};

uint32_t sizes[2 * CLASSES];
struct records *root[1 << 20];
uint64_t transfer_caches[2 * CLASSES][64];
uintptr_t caches;
__thread int uses_thread_storage = 1;

static void *map_at(uint64_t address)
{
	void *start = mmap((void *)address, 1 << 20, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

	if (start == MAP_FAILED)
		abort();
	return start;
}

int main(int count, char **arguments)
{
	static const uint32_t classes[CLASSES] = {0, 8, 16, 32, 64, 80, 96, 128, 256 << 10};
	struct records *records = map_at(3ULL << 42);
	char *blocks = map_at(4ULL << 42), *larger = blocks + PAGE;
	uint64_t page = (uintptr_t)blocks / PAGE;

	for (int i = 0; i < 2 * CLASSES; i++) {
		sizes[i] = classes[i % CLASSES];
		transfer_caches[i][6] = i;
		transfer_caches[i][7] = sizes[i];
	}
	root[page / LEAF_PAGES] = records;
	records->spans[0] = (struct span){.held = 1,
					  .head = 8,
					  .out = 506,
					  .cached = 4,
					  .first_page = page,
					  .pages = 1,
					  .offsets = {0, 2, 4, 6}};
	memcpy(blocks + 64, (uint16_t[]){0xffff, 10}, 4);
	records->spans[1] =
		(struct span){.out = 60, .first_page = page + 1, .pages = 1, .bitmap = 15};
	for (int i = 0; i < 2; i++) {
		records->classes[i] = i ? LARGER : SMALL;
		records->leaf[i] = &records->spans[i];
	}
	records->transferred[0] = larger + 4 * 128;
	transfer_caches[LARGER][3] = 1;
	transfer_caches[LARGER][4] = (uintptr_t)records->transferred;
	if (count > 1 && !strcmp(arguments[1], "processors")) {
		uint64_t *cache = records->processor_cache;
		cache[CLASSES] = (uintptr_t)&cache[CLASSES] + 1;
		cache[CLASSES + 1] = (uintptr_t)(larger + 5 * 128);
		memcpy((char *)cache + 4 * LARGER, (uint16_t[]){CLASSES + 2, CLASSES + 9}, 4);
		caches = (uintptr_t)cache + 12;
	} else {
		records->thread_cache[3 * LARGER] = (uintptr_t)(larger + 5 * 128);
		records->thread_cache[3 * LARGER + 1] = 1;
		records->thread_cache[2 * CLASSES * 3 + 2] = pthread_self();
		caches = (uintptr_t)records->thread_cache;
	}
	records->spans[1].out += count > 1 && !strcmp(arguments[1], "torn");
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}
