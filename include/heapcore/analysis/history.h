// Where a block that was freed had been allocated, and where it was freed.
#pragma once

#include <heapcore/analysis/analysis.h>
#include <heapcore/analysis/sites.h>

struct hc_history {
	const struct hc_site *site; // NULL where unknown
	hc_frames freed_by;	    // innermost first; never empty
	bool is_reused;		    // the address has been handed out again since
};

// False without the recorder, and where its history lacks the address. The caller frees the frames.
bool hc_analysis_history(struct hc_analysis *analysis, uint64_t address, struct hc_history *out);
