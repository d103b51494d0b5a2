// Makes the x86-64 code that lies between a function and the recorder; see attachment.h.
#pragma once

#include "capture/recording/survey.h"

enum {
	HC_STUB_SIZE = 128
};

struct hc_stub {
	uint64_t address;
	uint64_t hook_address;
	uint8_t code[HC_STUB_SIZE];
	struct hcr_hook hook;
};

// Whether a jump or an operand can span the distance, with room for the size of a library.
static inline bool hc_is_within_reach(uint64_t from, uint64_t to)
{
	return HC_MAX(from, to) - HC_MIN(from, to) < 3U << 29;
}

// Fills in `code` and `hook`, for the two addresses that are set. Changes nothing in the process.
// Fails where the function's first instructions cannot be moved.
struct hc_error *hc_stub_make(const struct hc_reader *reader, const struct hc_entry_point *entry,
			      struct hc_stub *stub);
