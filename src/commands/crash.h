// The crash, for the reports that lead with it.
#pragma once

#include <heapcore/analysis/crash.h>
#include <heapcore/shell/command.h>

// Writes `key` as null, or as an object with "kind", "sentence", "heap_bug", "proven" and "block".
// It has none of the heap's contents.
void hc_json_crash(struct hc_session *session, const char *key);
