// Tells whether guessing can name anything. Guesses need to know which blocks are leaked, and on
// many heaps this spares the marking.
#pragma once

#include "naming/candidates.h"

// False only where no block in the bitmap has a candidate that its own words allow.
bool hc_may_guess_any(const struct hc_naming *naming, struct hc_candidates *candidates,
		      const uint64_t *blocks);
