// What a core that heapcore wrote knows beyond any other. Each is false for other cores.
#pragma once

#include <heapcore/core/core.h>

// The core was taken at a normal exit, which the thread `tid` began.
bool hc_capture_at_exit(const struct hc_core *core, uint32_t *tid);

// That thread's registers as the caller of exit() or _exit() had them, in the architecture's
// order. Only those that a call preserves are set, and the stack pointer marks the lowest live
// word. Also false where the thread could not be unwound.
bool hc_capture_exit_caller(const struct hc_core *core, uint64_t registers[HC_MAX_REGISTERS]);

// The bytes of `range` that were in physical memory, by the kernel's page tables. One search.
bool hc_capture_resident(const struct hc_core *core, struct hc_range range, uint64_t *bytes);
