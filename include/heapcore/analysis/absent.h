// Writable memory that the core lacks, and that may therefore hold roots unseen.
#pragma once

#include <heapcore/analysis/analysis.h>
#include <heapcore/util/text.h>

void hc_list_absent_memory(const struct hc_analysis *analysis, hc_ranges *out);
// Appends the first few, with their files.
void hc_write_absent_ranges(const struct hc_core *core, const hc_ranges *ranges,
			    struct hc_text *out);
// To be called where leaks were found.
void hc_note_absent_memory(struct hc_analysis *analysis);
