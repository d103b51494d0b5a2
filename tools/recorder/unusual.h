// SPDX-License-Identifier: MIT
// Steps over the frames that no cached rule describes.
#pragma once

#include "cfi.h"

#pragma GCC visibility push(hidden)

struct hcr_walk {
	uintptr_t pc, sp, fp;
	uintptr_t end; // memory is readable from `sp` up to here
};

// How to step from a return address to its caller, signal frames included.
struct hcr_step hcr_unusual_find_step(uintptr_t pc);
// Takes one step, and sets `pc` to 0 where there is no caller. Over a signal frame it takes two,
// and gives the place that was interrupted, as if it were a return address; otherwise 0.
uintptr_t hcr_unusual_step(struct hcr_walk *walk);

#pragma GCC visibility pop
