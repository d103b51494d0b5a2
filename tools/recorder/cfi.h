// SPDX-License-Identifier: MIT
// Reads from .eh_frame how to step from a function to its caller. Only the stack pointer, the frame
// pointer and the return address are followed, which is all that compiled code needs.
#pragma once

#include "recorder.h"

// DWARF's numbers for the stack pointer and the frame pointer.
#if defined(__x86_64__) && defined(__LP64__)
#define HCR_DWARF_SP 7
#define HCR_DWARF_FP 6
#elif defined(__aarch64__)
#define HCR_DWARF_SP 31
#define HCR_DWARF_FP 29
#else // unwind_portable.c serves instead
#define HCR_DWARF_SP (-1)
#define HCR_DWARF_FP (-1)
#endif

enum hcr_step_kind {
	HCR_STEP_FROM_SP,
	HCR_STEP_FROM_FP,
	HCR_STEP_NONE, // the outermost frame, or code whose unwind information is absent or strange
	HCR_STEP_REALIGNED, // as HCR_STEP_FROM_FP, but that is where the stack pointer is stored
	HCR_STEP_SIGNAL,    // a handler returns to here
};

enum {
	HCR_SAVED_AT_FP = -1 // as `fp_below`: the frame pointer points to the caller's
};

// The caller's stack pointer is `frame_size` above this function's stack or frame pointer.
struct hcr_step {
	enum hcr_step_kind kind;
	int32_t frame_size;
	// Bytes below the caller's stack pointer where each is saved; 0 where it is not.
	int32_t fp_below, return_below;
};

struct hcr_step hcr_cfi_step(uintptr_t pc);
// For a return address whose step is HCR_STEP_NONE: true where it leads into code that starts
// coroutines, and is not just some word that wrong unwind information led to.
bool hcr_cfi_is_stack_base(uintptr_t pc);
