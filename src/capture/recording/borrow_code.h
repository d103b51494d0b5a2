// The routine with which a borrowed thread calls one function, and then goes back to the program.
#pragma once

#include <heapcore/util/alloc.h>

enum {
	HC_BORROW_TEXT_SIZE = 48
};

// It lies just below the thread's red zone. borrow_code.c has the offsets of these fields.
struct hc_borrow_frame {
	uint64_t function, arguments[6];
	uint64_t result;
	uint32_t has_run; // the function
	uint32_t is_over; // a thread that enters again only takes back its signal mask

	uint64_t errno_location; // the function
	// glibc's thread-local record of dlerror(), from errno; 0 for none. During the call, it is
	// exchanged with `dlerror_state`.
	int64_t dlerror_offset;
	uint64_t dlerror_state;

	uint64_t is_interruptible; // by a signal handler, unless that has `restart_flag`
	uint64_t restart_flag;
	uint64_t signals, mask, action[4]; // the routine's own; `signals` starts as all ones
	char text[HC_BORROW_TEXT_SIZE];
	uint64_t resume_pc, interrupted_pc;
};

// A thread enters at offset 0. The kernel sends it to offset 2 if a signal handler ends its call.
struct hc_borrow_code {
	const uint8_t *bytes; // NULL except on x86-64
	size_t size;
	size_t after_work; // the offset behind the last system call that heapcore waits for
};
struct hc_borrow_code hc_borrow_code(void);
