// What changed over several snapshots, by owner and type. The changes of the rows of allocations
// add up to the change in used bytes.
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
	enum hc_memory_kind kind;
	char *name;	   // none of the process's data
	const char *owner; // at the top of its path, with where that is; "" for none
	// The parts of `name`, for allocations; "" where unknown. `path` starts with `root`.
	const char *root, *where, *path, *block, *site;
	struct hc_origin *origin; // or NULL
	const char *type;	  // "" where unknown
	bool has_firm_type;	  // any core would give these blocks this type
	uint8_t fill; // a byte that fills the blocks, where that tells rows apart; else 0
	bool is_leaked;
	enum hc_trend trend;
	int64_t growth;		 // in bytes, from the first snapshot to the last
	struct hc_total *totals; // one for each snapshot
};

// All the rows under one owner.
struct hc_diff_owner {
	const char *name;
	int64_t growth;
	size_t changed_rows; // that are not steady
	struct hc_total *totals;
};

struct hc_diff {
	size_t snapshot_count;
	struct hc_moment *moments; // one for each snapshot
	// From the first to the last. 0 unless all are of one process and in the order of their
	// times.
	uint64_t milliseconds;
	const char *mismatch; // a sentence, where they are of different programs; otherwise NULL
	HC_VEC(struct hc_diff_row) rows;     // largest growth first
	HC_VEC(struct hc_diff_owner) owners; // likewise
	struct hc_names notes;		     // what could not be compared
	struct hc_names strings;
};

// Oldest first; at least two.
struct hc_diff *hc_diff_create(const struct hc_snapshot *const *given, size_t count);
void hc_diff_destroy(struct hc_diff *diff);
HC_DEFINE_AUTO(hc_diff)

// A change over the whole series, in bytes an hour. 0 where the series has no `milliseconds`.
int64_t hc_diff_rate(const struct hc_diff *diff, int64_t change);

// In bytes, from the first snapshot to the last.
struct hc_diff_sums {
	int64_t used;			      // the change in all allocations
	uint64_t leaking, growing, shrinking; // of the rows of allocations with that trend
	uint64_t outside;		      // of the growing mappings and stacks
	uint64_t leaked_at_last;
};
struct hc_diff_sums hc_diff_sum(const struct hc_diff *diff);
