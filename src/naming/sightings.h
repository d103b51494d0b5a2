// The addresses of modules that a sample of blocks holds near their starts.
#pragma once

#include <heapcore/naming/survey.h>

enum {
	HC_TAG_WORDS = 32,     // of each block that are looked at
	HC_LONGEST_HEADER = 64 // that an allocator on top of malloc puts before an object
};

// One value at one place in blocks of one size.
struct hc_sighting {
	uint64_t size, value;
	unsigned index; // of the word
	hc_id example;
	uint32_t count;
	uint32_t sampled;	      // blocks of that size, with the value or without
	uint32_t after_size;	      // how often a word before it is the size of the rest,
	uint32_t after_zeros;	      // all words before it are zero,
	uint32_t after_block_pointer; // and the word before it points to the start of a block
};
typedef HC_VEC(struct hc_sighting) hc_sightings;

// Sorted by size, index and value. The sample is the same for every naming of a core, and its cost
// does not grow beyond half a million blocks.
hc_sightings hc_sample_sightings(const struct hc_survey *survey);
