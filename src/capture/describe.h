// Writes the notes of a core: as the kernel would, and then heapcore's own.
#pragma once

#include "capture/plan.h"
#include "capture/subject.h"

struct hc_error *hc_describe(const struct hc_subject *subject, const struct hc_machine *machine,
			     const struct hc_plan *plan, struct hc_text *out);
// The last note, which can be written only after the copy.
void hc_describe_unread(const struct hc_plan *plan, struct hc_text *out);
