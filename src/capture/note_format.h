// heapcore's own notes. Their fields are 64-bit and little-endian, whatever the architecture.
#pragma once

#include <heapcore/core/arch.h>
#include <heapcore/util/range.h>

#define HC_NOTE_OWNER "HEAPCORE"

// gdb reads the small type numbers as the kernel's, whoever the owner is.
enum {
	HC_NOTE_EXIT = 0x48430001,     // struct hc_exit_note
	HC_NOTE_RESIDENT = 0x48430002, // struct hc_resident_run, sorted; in every core
};

struct hc_exit_note {
	uint64_t tid;
	uint64_t is_unwound;
	uint64_t registers[HC_MAX_REGISTERS];
};

struct hc_resident_run {
	struct hc_range range;
	uint64_t bytes_before; // in all earlier runs
};
