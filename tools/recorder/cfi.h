// SPDX-License-Identifier: MIT
// Reads from .eh_frame how to step from a function to its caller. Only the forms that compilers
// use for ordinary functions are understood.
#pragma once

#include "recorder.h"

// DWARF's numbers for the stack pointer and the frame pointer.
#if defined(__x86_64__) && defined(__LP64__)
#define HCR_DWARF_SP 7
#define HCR_DWARF_FP 6
#elif defined(__aarch64__)
#define HCR_DWARF_SP 31
#define HCR_DWARF_FP 29
#else // every stack takes the compiler's unwinder
#define HCR_DWARF_SP (-1)
#define HCR_DWARF_FP (-1)
#endif

enum hcr_step_kind {
	HCR_STEP_FROM_SP,
	HCR_STEP_FROM_FP,
	HCR_STEP_NONE,	  // the outermost frame, or code without unwind information
	HCR_STEP_UNUSUAL, // such as a signal frame, or a realigned stack
};

// The caller's stack pointer is `frame_size` above this function's stack or frame pointer.
struct hcr_step {
	enum hcr_step_kind kind;
	int64_t frame_size;
	// Bytes below the caller's stack pointer where each is saved; 0 where it is not.
	int64_t fp_below, return_below;
};

struct hcr_step hcr_cfi_step(uintptr_t pc);
