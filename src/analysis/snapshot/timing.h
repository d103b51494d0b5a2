// How much time a series of snapshots spans, and whether they belong together at all.
#pragma once

#include <heapcore/analysis/diff.h>

// Sets the diff's `moments`, `milliseconds` and `mismatch`, and adds the notes on them.
void hc_diff_add_timing(struct hc_diff *diff, const struct hc_snapshot *const *snapshots);
