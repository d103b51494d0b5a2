// Long work: spreading it over threads, showing its progress, and cancelling it.
#pragma once

#include <heapcore/util/alloc.h>

enum {
	HC_MAX_THREADS = 64
};

// 0, the default, means one for each processor that this process may use.
void hc_set_threads(unsigned count);
unsigned hc_threads(void);

// Calls `task` once for each index below `count`, handed out in rising order, and returns when
// all have finished. `worker` is below hc_threads(). Tasks not yet begun are dropped on
// cancellation. A task does not start a loop of its own.
void hc_parallel(size_t count, void (*task)(void *context, size_t index, unsigned worker),
		 void *context);
// The same for even parts of the numbers below `count`.
void hc_parallel_parts(size_t count, void (*task)(void *context, size_t from, size_t to),
		       void *context);

// Long loops poll hc_cancelled() and return early; whoever asked for the work then discards it.
// hc_set_cancelled() is safe in a signal handler.
void hc_set_cancelled(bool cancelled);
bool hc_cancelled(void);

// Names the phase under way (a literal) and its amount of work, 0 if unknown.
void hc_progress_begin(const char *phase, uint64_t total);
void hc_progress_add(uint64_t done);
// For whoever draws it, on any thread. `percent` is -1 where the total is unknown.
const char *hc_progress_read(int *percent);

// Bytes that this process may still use for data and the page cache, its cgroup's limit included.
uint64_t hc_memory_available(void);
// Whether this much of a file can stay in the page cache.
bool hc_fits_in_memory(uint64_t bytes);
// Whether this much more private memory would leave too little for all the rest, under the limits
// of the machine, the cgroup and RLIMIT_DATA.
bool hc_memory_is_short_for(uint64_t bytes);
