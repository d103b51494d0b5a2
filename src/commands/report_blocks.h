// The fields of the page's data that name blocks. Each writes nothing once the work is cancelled.
#pragma once

#include <heapcore/analysis/leaks.h>
#include <heapcore/analysis/origins.h>
#include <heapcore/shell/command.h>

// "site" and "origin", as texts. Either argument may be NULL, and a site makes an origin needless.
void hc_report_maker(struct hc_out *out, const char *site, const struct hc_origin *origin);
// The same for a cause.
void hc_report_cause_maker(struct hc_analysis *analysis, const struct hc_cause *cause,
			   struct hc_out *out);
// "leaks" and "doubtful".
void hc_report_causes(const struct hc_session *session, struct hc_out *out);
// "types" and "type_count". Returns the bytes of garbage.
uint64_t hc_report_types(const struct hc_session *session, struct hc_out *out);
