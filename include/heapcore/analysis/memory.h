// Where every writable byte of the process is, and how much of it is likely in physical memory.
#pragma once

#include <heapcore/analysis/analysis.h>
#include <heapcore/heap/account.h>

enum hc_part {
	HC_PART_USED_IN_ARENAS,
	HC_PART_USED_MAPPED,
	HC_PART_OVERHEAD, // headers, arenas' own state, and what is behind broken headers
	HC_PART_FREE,
	HC_PART_STACKS,
	HC_PART_MODULES,
	HC_PART_OTHER,
	HC_PARTS
};

enum hc_residency {
	HC_RESIDENCY_EXACT,	 // from the kernel's page tables
	HC_RESIDENCY_HOLES,	 // the kernel wrote only pages that had been touched
	HC_RESIDENCY_ZERO_PAGES, // pages of zeros are taken for untouched
};

struct hc_memory {
	uint64_t total, parts[HC_PARTS];
	struct hc_total used;
	// Estimates, unless exact. The heap's parts share pages, so they have one figure.
	enum hc_residency residency;
	uint64_t resident_heap, resident[HC_PARTS];
	uint64_t free_resident, in_holes;	// the sums over the allocators
	uint64_t trimmable;			// the sum over the arenas
	struct hc_arena_memory *arenas;		// one for each of the heap's
	struct hc_allocator_memory *allocators; // likewise
	hc_free_parts free_parts;		// in the allocators' own terms, as is the advice
	hc_advice advice;
	hc_size_classes classes; // the most free bytes first
	uint64_t reserved; // of the other mappings: addresses that allocators keep, without pages
	// Of the overhead: what lies behind broken headers, or was cut off the core. Normalized.
	hc_ranges unreadable;
	// A sample of the used blocks that border on free, resident memory, and how much of that
	// each stands for.
	HC_VEC(struct hc_neighbour {
		hc_id id;
		uint64_t bytes;
	}) neighbours;
};

const struct hc_memory *hc_analysis_memory(struct hc_analysis *analysis);

static inline uint64_t hc_memory_free(const struct hc_memory *memory)
{
	return memory->parts[HC_PART_FREE];
}

static inline uint64_t hc_memory_unreadable(const struct hc_memory *memory)
{
	return HC_MIN(hc_ranges_size(&memory->unreadable), memory->parts[HC_PART_OVERHEAD]);
}

// What the used bytes hold, as far as containers and types tell. Takes the names.
struct hc_usage {
	uint64_t text, other_contents, spare_capacity, rounding, unknown;
};
const struct hc_usage *hc_analysis_usage(struct hc_analysis *analysis);
