// Picks the packed core out of one of apport's .crash reports.
#pragma once

#include <heapcore/core/core.h>

// All zeros is the state at the start of a report.
struct hc_apport {
	enum {
		HC_APPORT_SEEKING,
		HC_APPORT_KEY_LINE,
		HC_APPORT_DATA,
		HC_APPORT_DONE
	} stage;
	unsigned matched; // characters of the key on this line; past its length after a mismatch
	bool at_line_start;
	uint32_t bits;
	unsigned bit_count;
};

bool hc_apport_is_report(struct hc_bytes start);
// Replaces the next piece of the report by the bytes of the core in it, and returns their number.
size_t hc_apport_filter(struct hc_apport *apport, uint8_t *bytes, size_t size);
