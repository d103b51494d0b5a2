// The grammar of the set verbs:  SET [ARGUMENT]... [/switch VALUE]...
#pragma once

#include <heapcore/analysis/sets.h>
#include <heapcore/commands/command.h>

struct hc_query {
	const struct hc_set_kind *kind;
	uint64_t arguments[HC_MAX_SET_ARGUMENTS];
	uint64_t smallest, largest;
	uint64_t limit; // UINT64_MAX without one

	struct hc_set set;
	struct hc_total total; // of all members, whatever the limit
};

void hc_query_deinit(struct hc_query *query);
#define HC_AUTO_QUERY __attribute__((cleanup(hc_query_deinit))) struct hc_query

// Parses the arguments into a zeroed query, and finds its members.
struct hc_error *hc_query_run(struct hc_session *session, struct hc_args args,
			      struct hc_query *query);

// Visits the members up to the limit, while the output is open. `allocation` starts as zeros.
bool hc_query_next(const struct hc_session *session, struct hc_query *query,
		   struct hc_allocation *allocation);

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

struct hc_switch {
	const char *name, *value, *summary;
	struct hc_error *(*apply)(struct hc_query *query, const char *value);
};
// NULL past the last.
const struct hc_switch *hc_switch_at(size_t index);
