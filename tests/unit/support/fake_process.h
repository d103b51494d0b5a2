// A process that is one piece of zeroed, writable memory, for allocators to be found in.
#pragma once

#include <heapcore/heap/builder.h>

#define FAKE_BASE 0x7f0000000000ULL

struct fake_process {
	struct hc_core core;
	struct hc_process process;
	struct hc_caveats caveats;
	uint64_t *words; // from FAKE_BASE on
};

void fake_process_init(struct fake_process *fake, uint64_t size);
void fake_process_deinit(struct fake_process *fake);
// The range is the module's data; a page of code precedes it.
struct hc_module *fake_process_add_module(struct fake_process *fake, const char *name,
					  struct hc_range data);

static inline void fake_process_write(struct fake_process *fake, uint64_t address, uint64_t value)
{
	fake->words[(address - FAKE_BASE) / sizeof(uint64_t)] = value;
}
