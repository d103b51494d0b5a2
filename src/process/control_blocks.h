// glibc's struct pthread, for threads alive and gone.
#pragma once

#include <heapcore/core/core.h>

struct hc_control_block {
	uint64_t address;
	uint32_t tid;	       // 0 once the thread is gone
	bool has_exited;       // by returning or by pthread_exit, not by a fork
	struct hc_range stack; // empty for the main thread
	// Once it was joined or, being detached, ended: the fields with its argument and its
	// result.
	struct hc_range spent;
	const struct hc_thread *thread;
};
typedef HC_VEC(struct hc_control_block) hc_control_blocks;

// Sorted by address, each with its thread where the core has it.
void hc_control_blocks_find(const struct hc_core *core, hc_control_blocks *out);

// Bytes of thread-local storage that the modules declare.
uint64_t hc_static_tls_size(const struct hc_core *core);
