// Writes the notes of a core: as the kernel would, and then heapcore's own.
#pragma once

#include "capture/plan.h"
#include "capture/subject.h"

struct hc_error *hc_describe(const struct hc_subject *subject, const struct hc_machine *machine,
			     const hc_areas *areas, const struct hc_plan *plan,
			     struct hc_text *out);
