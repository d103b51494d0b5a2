// The function that probably allocated a block, inferred from the binaries' code. The recorder's
// tables are never used here: what they say is a site.
#pragma once

#include <heapcore/analysis/analysis.h>
#include <heapcore/util/text.h>

enum {
	HC_MOST_RIVALS = 3
};

// Strings last as long as the analysis.
struct hc_origin {
	// The function that holds the call or, where that has no name, the named function that
	// leads to it. NULL where there is neither.
	const char *function;
	const char *module;
	uint64_t offset;  // in the module: where the call that passes the size returns to
	const char *file; // NULL without line tables
	unsigned line;
	// The block's contents bear the call out, and no other call fits as well.
	bool is_sure;
	// Other calls that fit about as well, the likeliest first. They have no rivals themselves.
	const struct hc_origin *rivals;
	size_t rival_count;
};

// NULL where unknown, where the id is no used allocation, and after a cancellation. The analysis
// keeps the result. The first call for a module reads its code, or the cache.
const struct hc_origin *hc_analysis_origin(struct hc_analysis *analysis, hc_id id);
// The same, given a block that points to this one, or HC_NO_ID. That spares a search for one.
const struct hc_origin *hc_analysis_origin_under(struct hc_analysis *analysis, hc_id id,
						 hc_id holder);
// Appends `separator` and "probably from SSL_new (libssl.so.3)"; nothing for NULL.
void hc_text_add_origin(struct hc_text *text, const char *separator,
			const struct hc_origin *origin);
// The same for a free allocation that is still the one block that it was, by its remains.
const struct hc_origin *hc_analysis_origin_of_freed(struct hc_analysis *analysis, hc_id id);
