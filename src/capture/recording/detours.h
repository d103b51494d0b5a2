// Leads the allocator's functions through the recorder, and back. All threads must be stopped.
#pragma once

#include "capture/recording/borrow.h"

// Maps the stubs and lists the hooks in the `struct hcr_attachment` at `attachment`, unless that
// was done before. No call takes them yet. `*is_done` is false where the thread was interrupted.
struct hc_error *hc_detours_prepare(struct hc_borrowed_thread *thread, uint64_t attachment,
				    bool *is_done);
// Writes or removes the jumps. Calls that free are diverted first and restored last, so heapcore
// may die between any two. Fails where something else has changed that code.
struct hc_error *hc_detours_set(const struct hc_survey *survey, pid_t tid, uint64_t attachment,
				bool are_open);
