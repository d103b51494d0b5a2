// What is wrong with the heap, one finding for each bug.
#pragma once

#include <heapcore/analysis/analysis.h>

typedef HC_VEC(struct hc_damage) hc_findings;

// The heap's damage, sorted by address. Where there is none and the allocator itself aborted the
// process, one finding made from that; its `bytes` are empty. Cheap, and builds no other stage.
const hc_findings *hc_analysis_findings(struct hc_analysis *analysis);

// "overflow", "double free" and so on.
const char *hc_damage_kind_name(enum hc_damage_kind kind);
