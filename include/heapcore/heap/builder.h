// Building the heap from its allocators.
#pragma once

#include <heapcore/heap/allocator.h>

// Runs the allocators in order, so a runtime comes after what it takes its memory from. Adds a gap
// where none of them serves malloc. The only error, short of cancellation, is too many allocations.
struct hc_error *hc_heap_create(const struct hc_process *process,
				const struct hc_allocator_ops *const *allocators, size_t count,
				struct hc_caveats *caveats, struct hc_heap **out);
