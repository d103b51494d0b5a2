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
// While the process is stopped. The plan's offsets count from `base` in the file, and the plan
// must outlive the copy.
struct hc_error *hc_copy_read(struct hc_copy *copy, const struct hc_reader *reader,
			      const struct hc_plan *plan, int fd, uint64_t base);
// Afterwards.
struct hc_error *hc_copy_flush(struct hc_copy *copy);
void hc_copy_destroy(struct hc_copy *copy);

// What to say when writing the core failed with errno `number`.
struct hc_error *hc_copy_write_error(int number);
