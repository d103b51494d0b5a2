// The makers of all the process's modules, with how likely each is to have run at all.
#pragma once

#include <heapcore/analysis/analysis.h>
#include <heapcore/code/code.h>

// Calls between a function and one that another module asks for by name.
enum {
	HC_USED_BY_LIBRARY = 2, // where a function starts that the executable does not ask for
	HC_FAR_FROM_USE = 6,
	HC_NEVER_USED,
};

struct hc_maker_module {
	const struct hc_module *module;
	struct hc_module_code *code; // NULL where it could not be read
	uint64_t bias;
	uint8_t *distances; // by function
	float *priors;	    // by maker
};

struct hc_maker_key {
	uint64_t key;
	uint32_t module, maker;
};
typedef HC_VEC(struct hc_maker_key) hc_maker_keys;

struct hc_maker_index {
	HC_VEC(struct hc_maker_module) modules; // as in the core
	// The first three are sorted by their keys.
	hc_maker_keys by_size;
	hc_maker_keys by_mark;	 // of varying size, by a rare value that they store
	hc_maker_keys by_keeper; // by the id of the block that their variable points to
	hc_maker_keys measured;	 // of varying size, which they store; the key is that store
	double varying;		 // the sum of the priors of those whose size varies
	bool lacks_executable;
};

struct hc_maker_index *hc_maker_index_create(struct hc_analysis *analysis);
void hc_maker_index_destroy(struct hc_maker_index *makers);

// The key for `by_mark`. A value of 4 bytes and one of 8 are marks alike.
static inline uint64_t hc_mark_key(uint64_t offset, uint64_t value)
{
	return hc_hash_mix(offset, (uint32_t)value);
}

// Whether a number is too odd to turn up by chance, as a magic number is.
bool hc_number_is_rare(uint64_t value, unsigned width);

static inline const struct hc_maker *hc_maker_of(const struct hc_maker_index *makers,
						 struct hc_maker_key candidate)
{
	return &makers->modules.items[candidate.module].code->makers.items[candidate.maker];
}
