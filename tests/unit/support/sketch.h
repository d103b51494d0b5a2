// A small process to lay objects out in by hand. Its allocator has size classes and no headers, and
// its one module counts as libstdc++.
#pragma once

#include <heapcore/graph/roots.h>

// The module's parts, each of a page. They lie far from the heap.
#define SKETCH_CODE 0x550000000000ULL
#define SKETCH_GLOBALS (SKETCH_CODE + HC_PAGE)

enum {
	SKETCH_CLASSES = 6
};

struct sketch {
	struct hc_core core;
	struct hc_process process;
	struct hc_heap *heap;
	struct hc_roots *roots;
	uint8_t *module_bytes, *heap_bytes;
	size_t taken[SKETCH_CLASSES];
};

// All of its blocks are free.
struct sketch *sketch_create(void);
void sketch_destroy(struct sketch *sketch);
HC_DEFINE_AUTO(sketch)

// The address of a new block of zeros.
uint64_t sketch_alloc(struct sketch *sketch, uint64_t size);
void sketch_write(struct sketch *sketch, uint64_t address, const void *bytes, size_t size);
#define SKETCH_WORDS(sketch, address, ...)                             \
	sketch_write(sketch, address, (const uint64_t[]){__VA_ARGS__}, \
		     sizeof((const uint64_t[]){__VA_ARGS__}))
// Writes a std::string's header, and returns the address of its characters.
uint64_t sketch_string(struct sketch *sketch, uint64_t header, const char *text, uint64_t capacity);
