// The grammar of the set verbs:  SET [ARGUMENT]... [TYPE] [/switch VALUE]...
#pragma once

#include <heapcore/analysis/sets.h>
#include <heapcore/shell/command.h>

enum hc_sorting {
	HC_SORT_AS_IS,
	HC_SORT_BYTES,
	HC_SORT_COUNT,
	HC_SORT_RESIDENT
};

enum hc_set_operation {
	HC_DERIVED_KEEP,
	HC_DERIVED_ASSIGN,
	HC_DERIVED_ADD,
	HC_DERIVED_SUBTRACT
};

struct hc_query {
	const struct hc_set_kind *kind;
	struct hc_set_request request;
	struct hc_text type; // empty for any
	bool is_exact_type, allows_missing_types;
	uint64_t smallest, largest;
	bool sizes_are_decimal; // to find out whether the user meant them so
	HC_VEC(struct hc_typed_bound {
		struct hc_link_bound bound;
		char *type; // NULL for any
	}) bounds;
	const char *allocator; // NULL for any
	hc_strs functions;
	bool has_ages;
	uint64_t youngest, oldest;
	uint64_t sample_base; // 0 for no sampling
	hc_strs extensions;   // the rules, as written
	enum hc_set_operation operation;

	enum hc_sorting sorting;
	uint64_t limit; // UINT64_MAX without one
	uint64_t show_up_to;
	bool shows_ascii, comments_extensions;

	struct hc_set set;
	struct hc_total total; // of all members, whatever the limit
	hc_extension_steps steps;
	bool matches_as_decimal;	      // it is empty, but would not be with decimal sizes
	size_t position, visited, steps_told; // of hc_query_next()
};

void hc_query_deinit(struct hc_query *query);
#define HC_AUTO_QUERY __attribute__((cleanup(hc_query_deinit))) struct hc_query

// Parses the arguments, which must outlive it, into a zeroed query, and finds its members.
struct hc_error *hc_query_run(struct hc_session *session, struct hc_args args,
			      struct hc_query *query);
// Applies the query's /extend rules to its set.
struct hc_error *hc_query_extend(struct hc_analysis *analysis, struct hc_query *query);
// The allocations of a type, read as the query's switches say; NULL for an empty text.
struct hc_error *hc_query_type(struct hc_analysis *analysis, const struct hc_query *query,
			       const char *text, uint64_t **out);

// Visits the members up to the limit, while the output is open. `allocation` starts as zeros.
// In text, writes the comments of /commentExtensions on the way.
bool hc_query_next(const struct hc_session *session, struct hc_query *query,
		   struct hc_allocation *allocation);

struct hc_switch {
	const char *name;
	const char *value; // a placeholder in capitals, or the choices, apart by '|'
	const char *summary;
	// For choices, `choice` is the index of the one made.
	struct hc_error *(*apply)(struct hc_query *query, const char *value, unsigned choice);
	bool suits_ranges;
};
// NULL past the last.
const struct hc_switch *hc_switch_at(size_t index);
// Parses the switches into the query, whose set is known.
struct hc_error *hc_query_parse_switches(struct hc_args args, struct hc_query *query);
