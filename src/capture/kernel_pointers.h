// Finds the values that a process has handed to the kernel and will get back, such as the
// epoll_data of a watched descriptor. Often that is the only pointer to a block.
#pragma once

#include "capture/note_format.h"
#include "capture/subject.h"

typedef HC_VEC(struct hc_held_value) hc_held_values;

// Appends them. False where the process's descriptors are closed to us, so that some may be
// missing.
bool hc_kernel_pointers_find(const struct hc_subject *subject, hc_held_values *out);
