// The origin of a group of a summary. Blocks of one size or type may come from many calls.
#pragma once

#include <heapcore/analysis/origins.h>
#include <heapcore/analysis/summary.h>

// The one that most of a few of its blocks share, or NULL. `members` is the set that was grouped.
const struct hc_origin *hc_analysis_group_origin(struct hc_analysis *analysis,
						 const uint64_t *members,
						 const struct hc_group *group);
