// The crash, for the reports that show it too.
#pragma once

#include <heapcore/analysis/crash.h>
#include <heapcore/shell/command.h>

// Writes `key` as null, or as an object with "kind", "sentence", "heap_bug", "proven" and "block".
// It has none of the heap's contents.
void hc_json_crash(struct hc_session *session, const char *key);
// The sentence, the abort message and the stack: lines of text, or fields of the open object.
void hc_write_crash(struct hc_session *session, const struct hc_crash *crash);
