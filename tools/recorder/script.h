// SPDX-License-Identifier: MIT
// What the readers of interpreters' frames share; script.c has the reasoning.
#pragma once

#include "image.h"
#include "system.h"

#include <string.h>

#pragma GCC visibility push(hidden)

enum {
	HCR_MOST_SCRIPT_FRAMES = 32,
	// In characters. A longer path loses its start, and a longer name its end.
	HCR_LONGEST_PATH = 512,
	HCR_LONGEST_FUNCTION = 256,
};

// One reading of the calling thread's script frames. They go to the thread's `frames`.
struct hcr_script_walk {
	enum {
		HCR_READ_DIRECTLY,
		HCR_READ_AFTER_ASKING, // the kernel, whether the page is there
		HCR_READ_BY_KERNEL,    // for pages that another thread may take away
	} mode;
	unsigned depth;
	bool has_failed;
	uintptr_t readable_page; // the last that was asked about
	// Equal for equal frames, where the interpreter can tell that more quickly than read them.
	uint64_t signature;
	uintptr_t top, end; // of the interpreter's own stack of frames
};

// script_read.c. Each sets `has_failed` where it cannot read.
bool hcr_script_can_read(struct hcr_script_walk *walk, uintptr_t address, size_t size);
uint64_t hcr_script_load_carefully(struct hcr_script_walk *walk, uintptr_t address);

// 0 where it cannot be read.
static inline uint64_t hcr_script_load(struct hcr_script_walk *walk, uintptr_t address)
{
	uint64_t word;

	if (walk->mode != HCR_READ_DIRECTLY)
		return hcr_script_load_carefully(walk, address);
	memcpy(&word, HCR_AT(const void, address), sizeof(word));
	return word;
}

static inline uint64_t hcr_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * HCR_GOLDEN;
	return hash ^ hash >> 29;
}

// script_places.c
struct hcr_characters {
	const uint8_t *start;
	uint32_t count;
	uint32_t width; // bytes for each code point; 0 for bytes that are copied as they are
};

static inline size_t hcr_characters_size(struct hcr_characters text)
{
	return (size_t)text.count * (text.width ? text.width : 1);
}

bool hcr_places_start(void);
uint64_t hcr_hash_bytes(uint64_t hash, const uint8_t *bytes, size_t size);
// A frame for a stack, with its tag. 0 where there is no room for a new one.
uint64_t hcr_places_find(enum hcr_language language, const struct hcr_characters *file,
			 const struct hcr_characters *function, unsigned line);
// A cache that forgets at will. It gives 0 for what it does not have.
uint64_t hcr_places_recall(uint64_t key);
void hcr_places_remember(uint64_t key, uint64_t value);

// script_python.c and script_ruby.c
struct hcr_script_reader {
	// When the recorder starts, whether or not there is such an interpreter.
	void (*prepare)(void);
	// False where the image is not this interpreter. Calls none of its code.
	bool (*recognize)(const struct hcr_image *image, struct hcr_interpreter *out);
	// Finds the thread's innermost frame; false where it runs no script.
	bool (*begin)(struct hcr_script_walk *walk);
	void (*read)(struct hcr_script_walk *walk);
};
extern const struct hcr_script_reader hcr_python_reader, hcr_ruby_reader;

// script_interpreters.c
extern const struct hcr_script_reader *const hcr_script_readers[HCR_LANGUAGES];
// For a new module, before any stack names it. The caller holds HCR_LOCK_STACKS.
void hcr_interpreters_notice(const struct hcr_module *module, const struct hcr_image *image);
// True where one is loaded, and its layout is known.
bool hcr_interpreters_have(enum hcr_language language);

#pragma GCC visibility pop
