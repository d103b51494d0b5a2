// What changed over several snapshots, by owner and type.
#pragma once

#include <heapcore/analysis/snapshot.h>

enum hc_trend {
	HC_TREND_LEAKING,
	HC_TREND_GROWING,
	HC_TREND_STEADY,
	HC_TREND_SHRINKING
};
const char *hc_trend_name(enum hc_trend trend);

struct hc_diff_row {
	char *name;   // none of the process's data
	uint8_t fill; // a byte that fills the blocks, where that tells rows apart; else 0
	bool is_leaked;
	enum hc_trend trend;
	int64_t growth;		 // in bytes, from the first snapshot to the last
	struct hc_total *totals; // one for each snapshot
};

struct hc_diff {
	size_t snapshot_count;
	bool is_by_size; // the snapshots had different sources of names, so those were no key
	HC_VEC(struct hc_diff_row) rows; // largest growth first
};

// Oldest first; at least two.
struct hc_diff *hc_diff_create(const struct hc_snapshot *const *snapshots, size_t count);
void hc_diff_destroy(struct hc_diff *diff);
HC_DEFINE_AUTO(hc_diff)
