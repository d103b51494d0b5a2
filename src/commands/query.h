// What the verbs on sets share in their answers.
#pragma once

#include <heapcore/shell/query.h>

// Runs a query and lists its members; `write_more`, which may be NULL, adds to each.
struct hc_error *hc_query_list(struct hc_session *session, struct hc_args args,
			       void (*write_more)(struct hc_session *, const struct hc_query *,
						  const struct hc_allocation *));

// The fields of a range.
void hc_json_area(struct hc_out *out, const struct hc_area *area);
// "2 allocations use 0x420 (1,056) bytes.", or the fields "count" and "bytes".
void hc_query_write_total(struct hc_session *session, const struct hc_query *query);
// The answer of any verb but `count` to a set of ranges.
void hc_query_write_ranges(struct hc_session *session, const struct hc_query *query);
// The line that opens a member in a listing, or its first fields.
void hc_write_allocation_head(struct hc_session *session, const struct hc_allocation *allocation);
