// Memory that malloc does not see, and what that means for the answers.
#pragma once

#include <heapcore/analysis/analysis.h>

// The language runtime that keeps a heap of its own in this process, such as "Ruby"; or NULL.
const char *hc_own_heap_runtime(const struct hc_core *core);

// Notes how much such a runtime holds.
void hc_note_outside_memory(struct hc_analysis *analysis);
// Notes the writable ranges that the core lacks; to be called where leaks were found.
void hc_note_absent_memory(struct hc_analysis *analysis);
