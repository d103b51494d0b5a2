// Holds what a maker stores against what a block contains.
#pragma once

#include "analysis/origins/index.h"

enum {
	HC_SPECIMEN_WORDS = 256
};

// A block, with what is worked out about it only once.
struct hc_specimen {
	const struct hc_heap *heap;
	const struct hc_core *core;
	struct hc_allocation block;
	struct hc_range requests;
	bool is_text;
	// Bytes that an unknown allocator is supposed to keep in front of the object.
	unsigned header;
	unsigned overwritten; // of a free block: the first bytes, which are the allocator's now
	unsigned word_count;
	uint8_t kinds[HC_SPECIMEN_WORDS]; // of its first words
};

void hc_specimen_init(struct hc_specimen *specimen, const struct hc_analysis *analysis, hc_id id);
// Up to 8 bytes; 0 where they are absent or past the end.
uint64_t hc_specimen_read(const struct hc_specimen *specimen, uint64_t offset, unsigned width);

// How much likelier the contents are from this maker than from an arbitrary one, in bits.
double hc_evidence_for(const struct hc_specimen *specimen, const struct hc_maker_module *module,
		       const struct hc_maker *maker);
// The part of that which comes from fields that another maker of the module leaves alone.
double hc_evidence_beyond(const struct hc_specimen *specimen, const struct hc_maker_module *module,
			  const struct hc_maker *maker, const struct hc_maker *other);
// For a store of a length: whether the block has one there that gives its size.
bool hc_specimen_has_length(const struct hc_specimen *specimen, const struct hc_stored *store);
// Whether the size could have given the block, with the header that is supposed.
bool hc_specimen_fits(const struct hc_specimen *specimen, uint64_t size);
