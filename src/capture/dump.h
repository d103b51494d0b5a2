// One core in the making. Its steps are apart so that a process stands still for only one of them.
#pragma once

#include "capture/subject.h"

#include <heapcore/capture/capture.h>

struct hc_dump;

// Makes the file. It shows at `save_path`, which may be NULL, only once it is finished.
// Memory is spent to shorten the next step for the first `staged` bytes.
struct hc_error *hc_dump_create(const char *save_path, uint64_t staged, struct hc_dump **out);
// Copies the process.
struct hc_error *hc_dump_take(struct hc_dump *dump, const struct hc_subject *subject);
// Needs the process no longer. Sets the capture's file, bytes and threads.
struct hc_error *hc_dump_finish(struct hc_dump *dump, struct hc_capture *capture);
void hc_dump_destroy(struct hc_dump *dump);
HC_DEFINE_AUTO(hc_dump)
