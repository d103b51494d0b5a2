// The machine code that runs a struct hc_continuation in the target.
#pragma once

#include <heapcore/util/alloc.h>

struct hc_continuation_code {
	const uint8_t *bytes;
	size_t size;		       // a multiple of 16; 0 on a processor for which there is none
	size_t after_gate, after_step; // the offsets that follow its two system calls
};

struct hc_continuation_code hc_continuation_code(void);
