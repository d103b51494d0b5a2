// Words that point into free blocks.
#pragma once

#include <heapcore/analysis/corruption.h>
#include <heapcore/shell/command.h>

// What still points into a part of a free allocation, variables and fields first. The caller frees
// `first.items`. False if cancelled.
bool hc_find_stale_holders(struct hc_analysis *analysis, struct hc_range block,
			   struct hc_danglers *out);
// Appends the variable or the field that the word is.
void hc_name_dangling(struct hc_analysis *analysis, const struct hc_naming *naming,
		      const struct hc_dangling *dangling, struct hc_text *out);
// Lines of text, or "holders".
void hc_write_stale_holders(struct hc_session *session, const struct hc_danglers *holders,
			    uint64_t limit);
// Lines of text, or "hints" and "hint_count". Text leaves out the plain ones unless asked.
void hc_write_hints(struct hc_session *session, const struct hc_danglers *hints, bool with_plain);
