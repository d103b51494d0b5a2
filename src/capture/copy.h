// Moves the pages of a plan from the process into the core, on all processors.
//
// Memory is several times faster than a file. So that the process stands still briefly, pages
// can wait in a staging area until it has been let go.
#pragma once

#include "capture/plan.h"

struct hc_copy;

// Stages about `expected` bytes, as far as memory can be spared. That memory is faulted in now,
// which can take longer than filling it, so call this before stopping the process.
struct hc_copy *hc_copy_create(uint64_t expected);

struct hc_copy_task {
	const struct hc_reader *reader;
	const struct hc_limit *limit;
	const struct hc_plan *plan; // must outlive the copy
	int fd;
	uint64_t base; // of the plan's offsets in the file
};

// While the process is stopped: first this, on any thread.
struct hc_error *hc_copy_read(struct hc_copy *copy, struct hc_copy_task task);
// Then this, on the tracing thread, to which the kernel shows pages that it keeps from the others.
// Sets `unread` to those that cannot be had at all.
struct hc_error *hc_copy_read_refused(struct hc_copy *copy, hc_ranges *unread);
// Afterwards.
struct hc_error *hc_copy_flush(struct hc_copy *copy);
void hc_copy_destroy(struct hc_copy *copy);

// What to say when writing the core failed with errno `number`.
struct hc_error *hc_copy_write_error(int number);
