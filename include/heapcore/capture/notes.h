// What a core that heapcore wrote knows beyond any other. Each is false for other cores.
#pragma once

#include <heapcore/core/core.h>

// The core was taken at a normal exit, which the thread `tid` began.
bool hc_capture_at_exit(const struct hc_core *core, uint32_t *tid);

// That thread's registers as the caller of exit() or _exit() had them, in the architecture's
// order. Only those that a call preserves are set, and the stack pointer marks the lowest live
// word. Also false where the thread could not be unwound.
bool hc_capture_exit_caller(const struct hc_core *core, uint64_t registers[HC_MAX_REGISTERS]);

// When the process was paused, as hc_date_now() gives it.
bool hc_capture_date(const struct hc_core *core, uint64_t *date);

// The bytes of `range` that were in physical memory, by the kernel's page tables. One search.
bool hc_capture_resident(const struct hc_core *core, struct hc_range range, uint64_t *bytes);

// Adds a gap for memory that the capture could not read. Whatever else is absent from one of
// heapcore's cores was never written by the process, or is a device's.
void hc_capture_add_caveats(const struct hc_core *core, struct hc_caveats *caveats);

// A value that the kernel keeps for the process and will hand back to it: the epoll_data of a
// watched descriptor, the sigev_value of a timer, and the like. It need not be an address.
struct hc_kernel_pointer {
	uint64_t value;	 // in a 32-bit process, only the low half counts
	char holder[32]; // such as "epoll fd 3"
};

// The capture looked for such values, whether or not it found any.
bool hc_capture_knows_kernel_pointers(const struct hc_core *core);
size_t hc_capture_kernel_pointer_count(const struct hc_core *core);
// `index` is below that count.
struct hc_kernel_pointer hc_capture_kernel_pointer(const struct hc_core *core, size_t index);
