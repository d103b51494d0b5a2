// What limits an answer. Each is recorded once, by the stage that meets it, as one sentence.
#pragma once

#include <heapcore/util/map.h>

// All zeros is an empty list. Not for use by several threads at once.
struct hc_caveats {
	// Something needed is missing or not understood, so the verdict is "cannot tell". The
	// sentence gives the cause, then the remedy.
	struct hc_names gaps;
	// The answer stands, but the question may be a mistake. A warning that changes no status.
	struct hc_names cautions;
	// Worth knowing, but the answer stands.
	struct hc_names notes;
};

HC_PRINTF(2, 3) void hc_caveats_gap(struct hc_caveats *caveats, const char *format, ...);
HC_PRINTF(2, 3) void hc_caveats_caution(struct hc_caveats *caveats, const char *format, ...);
HC_PRINTF(2, 3) void hc_caveats_note(struct hc_caveats *caveats, const char *format, ...);
struct hc_caveats hc_caveats_copy(const struct hc_caveats *caveats);
void hc_caveats_deinit(struct hc_caveats *caveats);

static inline bool hc_caveats_reliable(const struct hc_caveats *caveats)
{
	return !caveats->gaps.list.count;
}
