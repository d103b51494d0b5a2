// heapcore's own notes. Their fields are 64-bit and little-endian, whatever the architecture.
#pragma once

#include <heapcore/core/arch.h>
#include <heapcore/util/range.h>

#define HC_NOTE_OWNER "HEAPCORE"

// gdb reads the small type numbers as the kernel's, whoever the owner is.
enum {
	HC_NOTE_EXIT = 0x48430001,     // struct hc_exit_note
	HC_NOTE_RESIDENT = 0x48430002, // struct hc_resident_run, sorted; in every core
	HC_NOTE_HELD = 0x48430003,   // struct hc_held_value; absent where they could not be listed
	HC_NOTE_UNREAD = 0x48430004, // struct hc_unread_run
	HC_NOTE_DATE = 0x48430005,   // of the pause, as hc_date_now() gives it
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

enum hc_value_holder {
	HC_HOLDER_EPOLL,
	HC_HOLDER_IO_URING,
	HC_HOLDER_TIMER,
	HC_HOLDER_SIGNAL
};

// A value that the kernel keeps for the process.
struct hc_held_value {
	uint64_t value;
	uint64_t holder; // enum hc_value_holder
	uint64_t number; // of the descriptor, timer or signal
};

enum hc_unread_cause {
	HC_UNREAD_REFUSED,	 // by the kernel
	HC_UNREAD_USERFAULT,	 // only the process's own handler can supply the pages
	HC_UNREAD_CLOSED_OBJECT, // shared memory that we may not open
	HC_UNREAD_ON_DISK,	 // too much to fetch
	HC_UNREAD_CAUSES
};

// Memory that is absent from the core, and is not known to be untouched.
struct hc_unread_run {
	struct hc_range range;
	uint64_t cause; // enum hc_unread_cause
};
