// Threads as glibc lays them out: control blocks, thread-local storage, and which part of each
// stack is alive. Immutable once created.
#pragma once

#include <heapcore/core/core.h>

enum hc_stack_kind {
	HC_STACK_THREAD,   // of a thread in the core
	HC_STACK_SIGNAL,   // an alternate stack, with a handler running on it
	HC_STACK_EXITED,   // kept for reuse, or the main stack after pthread_exit
	HC_STACK_VANISHED, // its thread is in the parent process only, or missing from the notes
};

struct hc_stack {
	struct hc_range range;
	struct hc_range live; // the rest holds only stale words
	enum hc_stack_kind kind;
	const struct hc_thread *thread; // NULL where it exited or vanished
	uint64_t handle;  // the thread's pthread_t; 0 for the main stack and signal stacks
	bool is_unjoined; // its thread exited, and was neither joined nor detached
};

// A thread that has, or had, storage of its own.
struct hc_thread_storage {
	uint64_t control_block; // struct pthread
	uint64_t thread_pointer;
	struct hc_range range;		// static TLS and the control block
	const struct hc_thread *thread; // NULL where it vanished
};

// Where a thread was when a signal came whose handler has not yet returned.
struct hc_interruption {
	uint64_t sp, pc;
	struct hc_range registers; // as the kernel saved them; empty where there is no such signal
	bool was_working;	   // neither at a fault nor waiting in the kernel
};

struct hc_process {
	const struct hc_core *core;
	HC_VEC(struct hc_stack) stacks;		  // sorted and disjoint
	HC_VEC(struct hc_thread_storage) storage; // sorted; none for threads that exited
	bool knows_all_storage;
	struct hc_interruption *interruptions; // one for each of the core's threads
	hc_ranges dead;			       // normalized: the parts of stacks that are not live
};

struct hc_process *hc_process_create(const struct hc_core *core, struct hc_caveats *caveats);
void hc_process_destroy(struct hc_process *process);

// NULL where it was not found.
const struct hc_thread_storage *hc_process_storage(const struct hc_process *process,
						   const struct hc_thread *thread);
