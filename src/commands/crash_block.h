// The block that a crash is about.
#pragma once

#include <heapcore/analysis/corruption.h>
#include <heapcore/analysis/crash.h>
#include <heapcore/shell/command.h>

// What a freed block was, by its vtable or by the pointers to it; or NULL.
const char *hc_former_type(struct hc_analysis *analysis, const struct hc_remains *remains,
			   const struct hc_danglers *holders);
// Lines of text, or "allocation". `limit` is for what still points at a block that is free.
void hc_write_crash_block(struct hc_session *session, const struct hc_crash *crash, uint64_t limit);
// Where the recorder saw it allocated and freed: lines of text, or "history".
void hc_write_crash_history(struct hc_session *session, const struct hc_crash *crash);
