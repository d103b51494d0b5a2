// Where a chain of headers really broke, where it goes on, and who is to blame.
#pragma once

#include "glibc/chain.h"
#include "glibc/sightings.h"

enum {
	HC_TRAIL_LENGTH = 6
};

// The header at which a walk stopped, then the chunks that led there, latest first, then zeros.
struct hc_trail {
	uint64_t chunks[HC_TRAIL_LENGTH];
};

struct hc_break {
	uint64_t chunk;	 // whose header was overwritten
	uint64_t before; // the chunk before it, or 0
	uint64_t resume; // the next sound chunk, or 0
	uint64_t rival;	 // a later header that may be the overwritten one instead, or 0
};

struct hc_break hc_break_locate(struct hc_chain *chain, struct hc_sightings *sightings,
				const struct hc_trail *trail);
// How much a size's first byte looks like more of what lies before it: 0, 1 for text, or 3.
int hc_break_continuity(const struct hc_glibc *glibc, uint64_t chunk);

// Adds the fault. True where what is left of the header confirms that the chunk ends at `resume`.
bool hc_break_blame(const struct hc_chain *chain, struct hc_break found, hc_faults *faults);
// The same for the top chunk. Sound chunks lead to it from `from`, and `before` is the last, or 0.
void hc_break_blame_top(const struct hc_chain *chain, uint64_t from, uint64_t before,
			hc_faults *faults);
