// Which threads may have been stopped inside malloc.
#pragma once

#include "glibc/malloc.h"

// In the module that has a main arena; or in the vDSO, through which i386 calls the kernel.
bool hc_glibc_has_code_at(const struct hc_glibc *glibc, uint64_t pc);
// True for a thread that may be anywhere in the allocator's code.
bool hc_thread_is_busy(const struct hc_glibc *glibc, const struct hc_thread *thread);
// The same, or else it may be in the middle of changing this piece of malloc's state.
bool hc_thread_may_change(const struct hc_glibc *glibc, const struct hc_thread *thread,
			  struct hc_range state);
