// Memory that malloc does not see: the program's own mappings, runtimes' heaps, and stacks.
#pragma once

#include <heapcore/analysis/analysis.h>

// The language runtime that keeps a heap of its own in this process, such as "V8", which heapcore
// does not read; or NULL.
const char *hc_own_heap_runtime(const struct hc_analysis *analysis);
// Notes how much such a runtime holds.
void hc_note_outside_memory(struct hc_analysis *analysis);

enum hc_memory_kind {
	HC_MEMORY_ALLOCATIONS,
	HC_MEMORY_MAPPINGS,
	HC_MEMORY_STACKS
};
// As JSON has it.
const char *hc_memory_kind_name(enum hc_memory_kind kind);

enum hc_outside_use {
	HC_OUTSIDE_ANONYMOUS,
	HC_OUTSIDE_FILES,
	HC_OUTSIDE_THREADS,
	HC_OUTSIDE_UNJOINED_THREADS,
	HC_OUTSIDE_USES
};
enum hc_memory_kind hc_outside_kind(enum hc_outside_use use);
const char *hc_outside_key(enum hc_outside_use use); // in a saved snapshot
const char *hc_outside_description(enum hc_outside_use use);

// Unlike RSS, these depend neither on the core's writer nor on what was paged out.
struct hc_outside_figures {
	struct hc_total total; // of mappings or stacks, and the bytes that they span
	uint64_t written;      // bytes in pages that are not all zeros; only for mappings
};
void hc_outside_measure(struct hc_analysis *analysis,
			struct hc_outside_figures out[HC_OUTSIDE_USES]);
// How far each figure may move from `before` in a program that is not growing.
struct hc_outside_figures hc_outside_noise(enum hc_outside_use use,
					   const struct hc_outside_figures *before,
					   bool has_runtime);
