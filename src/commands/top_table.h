// The text of `top`: the largest rows of the tree, as many as fit.
#pragma once

#include <heapcore/analysis/ownership.h>
#include <heapcore/shell/command.h>

// Where every row is listed, only those with this share of the whole, as a divisor, get an origin.
enum {
	HC_LEAST_SHARE_WITH_ORIGIN = 500
};

// Below `top`, which is row 0 for the whole. `limit` is UINT64_MAX for one screen.
void hc_write_top_table(struct hc_session *session, const struct hc_ownership *ownership,
			const struct hc_owner *top, struct hc_total leaked, uint64_t limit);

// Appends what follows a row's name: how sure it is, its blocks, and a sample of them.
void hc_owner_details(struct hc_analysis *analysis, const struct hc_ownership *ownership,
		      const struct hc_owner *row, bool with_origin, struct hc_text *out);
// Appends a sample, where the row's blocks have no type and hold text. It is the process's data.
bool hc_owner_sample(const struct hc_heap *heap, const struct hc_owner *row, struct hc_text *out);
// Where the row's blocks have no sure type: what probably allocated them, or NULL.
const struct hc_origin *hc_owner_origin(struct hc_analysis *analysis, const struct hc_owner *row);
