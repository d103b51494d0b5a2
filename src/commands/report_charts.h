// The fields of the HTML report that its charts draw. Each bounds its own size.
#pragma once

#include <heapcore/analysis/memory.h>
#include <heapcore/shell/command.h>

// "owners", and with the recorder "sites" and "timeline".
void hc_report_flames(struct hc_analysis *analysis, struct hc_out *out);
// "arenas", "arena_count" and "stretch_size".
void hc_report_arenas(struct hc_analysis *analysis, const struct hc_memory *memory,
		      struct hc_out *out);
