// SPDX-License-Identifier: MIT
// The recorder in a process that was already running; attachment.h has the overview.
#pragma once

#include "attachment.h"
#include "recorder.h"

extern struct hcr_attachment hcr_attachment __asm__(HCR_ATTACHMENT_SYMBOL)
	__attribute__((visibility("default")));

#pragma GCC visibility push(hidden)

// attached.c. The tables may be used only between these two. The first is false, and needs no
// second, where the recording is off.
bool hcr_attached_enter(void);
void hcr_attached_leave(void);
// `target_of` gives the function for a hook's calls. The result is an hcr_attachment_state.
uint64_t hcr_attached_begin(uintptr_t (*target_of)(const struct hcr_hook *hook));

// wrappers.c. The first is false where there is no memory for the tables.
bool hcr_start_late(void);
void hcr_note_allocated(void *block, size_t size, enum hcr_function called);
void hcr_note_freed(void *block);
// Takes the number of a system call and five arguments.
long hcr_follow_restriction(bool is_by_prctl, const long *call);

#pragma GCC visibility pop
