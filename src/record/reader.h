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
