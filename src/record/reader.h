// What finding the recorder hands to reading its tables.
#pragma once

#include "../../tools/recorder/format.h"

#include <heapcore/record/record.h>

struct hc_record {
	const struct hc_core *core;
	const struct hc_module *module;
	struct hc_range variables;
	hc_ranges chunks; // normalized; only those whose mark is intact
	bool lost_chunks;
	bool has_header;
	struct hcr_header header;
};

struct hc_record_note {
	uint32_t stack; // one more than the index; 0 where there is no note
	uint32_t slack; // bytes beyond the request
	uint32_t stamp;
};

// In units of HC_RECORD_ONE, for a block that an allocator's profiler sampled.
uint64_t hc_record_sample_weight(uint64_t interval, uint64_t requested);
