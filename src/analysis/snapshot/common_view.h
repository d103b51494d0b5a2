// Snapshots cut down to what all of them could see, where only some have a runtime's objects.
#pragma once

#include <heapcore/analysis/snapshot.h>

struct hc_common_view {
	const struct hc_snapshot **snapshots; // they borrow the strings of those given
	const char *unseen;		      // the runtime; NULL where nothing was changed
	struct hc_snapshot *copies;
	size_t count;
};

struct hc_common_view hc_common_view_create(const struct hc_snapshot *const *snapshots,
					    size_t count);
void hc_common_view_deinit(struct hc_common_view *view);
