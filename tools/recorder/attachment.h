// SPDX-License-Identifier: MIT
// What heapcore and the recorder share when it is loaded into a running x86-64 process.
//
// heapcore puts a jump at the start of each of the allocator's functions:
//
//   malloc: jmp stub        stub: jmp *hook.target        hook.original: the displaced code;
//                                                                        jmp malloc + 5
//
// The recorder switches itself on and off by changing `target` alone, so it needs no heapcore for
// that. A change to anything here needs a new version.
#pragma once

#include <stdint.h>

#define HCR_ATTACHMENT_MARK "heapcore-attachment"
// What the library exports: the struct below, and two functions without arguments. The first gives
// the new state.
#define HCR_ATTACHMENT_SYMBOL "heapcore_attachment"
#define HCR_BEGIN_SYMBOL "heapcore_begin_recording"
#define HCR_END_SYMBOL "heapcore_end_recording"

enum {
	HCR_ATTACHMENT_VERSION = 1,
	HCR_MOST_HOOKS = 64,
	HCR_JUMP_SIZE = 5,
	HCR_SETTINGS_SIZE = 512,
	// Recording ends when heapcore's beat has stood still for this long.
	HCR_LEASE_MILLISECONDS = 5000,
};

// What a function does with its arguments A, B and C.
enum hcr_shape {
	HCR_FREES_A,
	HCR_RESIZES_A_TO_B,
	HCR_RESIZES_A_TO_B_TIMES_C,
	HCR_GIVES_A_BYTES,
	HCR_GIVES_B_BYTES,
	HCR_GIVES_A_TIMES_B_BYTES,
	HCR_STORES_C_BYTES_AT_A,
	HCR_UNLOADS,
	// The stub passes the hook as a fifth argument to all but these, which have their own.
	HCR_IS_PRCTL,
	HCR_IS_SYSCALL, // its stub diverts only prctl and seccomp
};

struct hcr_hook {
	uint64_t target, original, entry;
	uint8_t shape;					   // an hcr_shape
	uint8_t function;				   // an hcr_function
	uint8_t plain[HCR_JUMP_SIZE], jump[HCR_JUMP_SIZE]; // the two states of the code at `entry`
};

enum hcr_attachment_state {
	HCR_OFF,
	HCR_ON,
	HCR_DRAINING, // off, but a thread may still be using the tables
	HCR_RELEASING,
	HCR_NO_MEMORY, // only as a result
};

struct hcr_attachment {
	char mark[24];
	uint64_t version;
	uint64_t is_loaded_late; // heapcore sets this in the copy of the library that it loads

	// The recorder writes these.
	uint64_t state;
	uint64_t session;   // counts the beginnings
	uint64_t complaint; // the address of a message about the settings, or 0

	// heapcore writes these.
	uint64_t beat;				 // keeps changing; 0 ends the recording
	uint64_t first_thread;			 // the main thread's descriptor
	uint64_t has_filter;			 // some thread has a seccomp filter
	uint64_t allocator_start, allocator_end; // of its code
	char settings[HCR_SETTINGS_SIZE];	 // NAME=VALUE strings, up to an empty one
	uint64_t hook_count;			 // set once, after the hooks
	struct hcr_hook hooks[HCR_MOST_HOOKS];
};
