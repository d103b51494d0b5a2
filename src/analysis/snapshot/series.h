// Follows alike blocks through several snapshots, although their names and owners may change.
#pragma once

#include <heapcore/analysis/snapshot.h>

// Among a snapshot's sources. One without it names sites by the frames inside libraries and
// interpreters, so its sites are compared only with their like.
#define HC_SITE_NAMING "sites=2"

// Blocks of one state, size, type, owner and site.
struct hc_series {
	const struct hc_snapshot_row *row; // the latest, which names them
	bool has_firm_type;		   // any core would give them this type
	struct hc_total *totals;	   // one for each snapshot
};

struct hc_series_list {
	size_t width; // the number of snapshots
	HC_VEC(struct hc_series) all;
	// What all snapshots share, and what may therefore tell blocks apart.
	bool same_sources, same_build, has_sites, has_fills;
	uint64_t leaks_matched_by_size; // since they had a name in only some of the snapshots
};

// The result borrows from the snapshots, which come oldest first.
struct hc_series_list hc_series_follow(const struct hc_snapshot *const *snapshots, size_t count);
void hc_series_list_deinit(struct hc_series_list *list);

// Appends a row's owner and site as a part of a key, less whatever differs between builds.
void hc_series_write_place(const struct hc_series_list *list, const struct hc_snapshot_row *row,
			   struct hc_text *key);
