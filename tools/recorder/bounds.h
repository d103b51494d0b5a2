// SPDX-License-Identifier: MIT
// Which stack memory may be read; bounds.c has the reasoning.
#pragma once

#include "recorder.h"

#pragma GCC visibility push(hidden)

enum {
	HCR_LEAST_PAGE = 4096,
	HCR_LARGEST_FRAME = 64 << 20,
};

// In the first thread, unless heapcore says which that is.
void hcr_bounds_start(void);
// Once in each thread. Until then, no stack is its own.
HCR_RARE void hcr_bounds_find_own_stack(void);

// The bytes from here to the top of the thread's own stack; 0 on any other stack.
static inline uintptr_t hcr_bounds_own_room(uintptr_t address)
{
	uintptr_t room = -hcr_thread.negated_stack_top - address;

	return room <= -hcr_thread.negated_stack_size ? room : 0;
}

// How far memory is sure to be readable, from an address that is.
static inline uintptr_t hcr_bounds_end(uintptr_t address)
{
	uintptr_t room = hcr_bounds_own_room(address);

	return room ? address + room : (address | (HCR_LEAST_PAGE - 1)) + 1;
}

// Tries whatever part of [from, to) lies at or past `end`. Gives the new end, or 0 where some of
// it cannot be read.
uintptr_t hcr_bounds_extend(uintptr_t end, uintptr_t from, uintptr_t to);

#pragma GCC visibility pop
