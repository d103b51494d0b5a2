// What the program has lost, and only libc still lists. Each function appends the slots through
// which libc does so.
#pragma once

#include <heapcore/analysis/analysis.h>

// Returns how many such threads there are, and the bytes of their stacks.
struct hc_total hc_find_lost_threads(struct hc_analysis *analysis, const hc_anchors *anchors,
				     hc_u64s *slots);
void hc_find_stream_links(struct hc_analysis *analysis, const hc_anchors *anchors, hc_u64s *slots);
