// Words in live frames that earlier calls left there, as far as debug information tells.
#pragma once

#include <heapcore/analysis/analysis.h>

// Appends the slots of those anchors that their frames' functions have not written.
void hc_find_unwritten_slots(struct hc_analysis *analysis, const hc_anchors *anchors,
			     hc_u64s *slots);
