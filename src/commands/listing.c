// count, enumerate and list: the verbs that need no names.
#include "commands/query.h"

#include <heapcore/analysis/naming.h>
#include <heapcore/analysis/resident.h>
#include <heapcore/output/table.h>

#include <inttypes.h>

void hc_query_write_total(struct hc_session *session, const struct hc_query *query)
{
	if (query->matches_as_decimal && !session->settings->json)
		hc_out_styled_line(session->out, HC_DIM,
				   "Sizes are hexadecimal. Read as decimal, yours would match: "
				   "write 0n before them.");
	if (session->settings->json)
		hc_json_total(session->out, query->total);
	else
		hc_out_line(session->out, "%" PRIu64 " %s use 0x%" PRIx64 " (%s) bytes.",
			    query->total.count,
			    query->kind->range_noun ? query->kind->range_noun : "allocations",
			    query->total.bytes, hc_grouped(query->total.bytes).text);
}

void hc_json_area(struct hc_out *out, const struct hc_area *area)
{
	hc_json_address(out, "start", area->range.start);
	hc_json_address(out, "end", area->range.end);
	hc_json_string(out, "kind", hc_area_kind_name(area->kind));
	hc_json_string(out, "name", area->name);
}

void hc_query_write_ranges(struct hc_session *session, const struct hc_query *query)
{
	struct hc_out *out = session->out;
	struct hc_table table = {.alignments = "rrrl"};
	size_t shown = HC_MIN(query->set.areas.count, query->limit);

	if (session->settings->json)
		hc_json_array(out, "ranges");
	else if (shown)
		hc_table_heading(&table, "START\tEND\tSIZE\tNAME");
	for (size_t i = 0; i < shown; i++) {
		const struct hc_area *area = &query->set.areas.items[i];
		if (session->settings->json) {
			hc_json_object(out, NULL);
			hc_json_area(out, area);
			hc_json_object_end(out);
			continue;
		}
		hc_table_cell(&table, "%" PRIx64, area->range.start);
		hc_table_cell(&table, "%" PRIx64, area->range.end);
		hc_table_cell(&table, "%s", hc_human_size(hc_range_size(area->range)).text);
		hc_table_cell(&table, "%s", area->name);
	}
	if (session->settings->json)
		hc_json_array_end(out);
	hc_table_write(&table, out);
	hc_query_write_total(session, query);
}

void hc_write_allocation_head(struct hc_session *session, const struct hc_allocation *allocation)
{
	const struct hc_heap *heap = session->analysis->heap;
	struct hc_out *out = session->out;
	bool is_used = hc_heap_is_used(heap, allocation->id);

	if (session->settings->json) {
		hc_json_address(out, "address", allocation->address);
		hc_json_number(out, "size", allocation->size);
		hc_json_bool(out, "used", is_used);
		hc_json_string(out, "allocator", hc_heap_allocator_name(heap, allocation));
		uint64_t resident = hc_resident_bytes(session->analysis, allocation);
		if (hc_residency_differs(allocation->size, resident))
			hc_json_number(out, "resident", resident);
		return;
	}
	hc_out_literal(out, is_used ? "Used allocation at " : "Free allocation at ");
	hc_out_hex(out, allocation->address);
	hc_out_literal(out, " of size ");
	hc_out_hex(out, allocation->size);
	hc_out_newline(out);
	struct hc_signatures *signatures =
		is_used ? hc_analysis_signatures(session->analysis) : NULL;
	const struct hc_signature *signature =
		signatures ? hc_signatures_of(signatures, heap, allocation) : NULL;
	if (signature)
		hc_out_line(out, "... with signature %" PRIx64 "(%s)", signature->address,
			    signature->name);
}

static struct hc_error *run_count(struct hc_session *session, struct hc_args args)
{
	HC_AUTO_QUERY query = {0};
	struct hc_error *error = hc_query_run(session, args, &query);

	if (!error && session->settings->json && query.kind->range_noun)
		hc_query_write_ranges(session, &query);
	else if (!error)
		hc_query_write_total(session, &query);
	return error;
}

const struct hc_command hc_command_count = {
	.name = "count",
	.usage = "SET [TYPE] [/switch VALUE]...",
	.summary = "Count a set's members and their bytes",
	.examples = "count leaked\ncount used /minsize 4K\ncount used %LongString\n",
	.group = HC_GROUP_SETS,
	.option = HC_QUERY_OPTION,
	.run = run_count,
};

static void write_json_steps(struct hc_session *session, const struct hc_query *query)
{
	const struct hc_heap *heap = session->analysis->heap;
	struct hc_out *out = session->out;

	if (!session->settings->json || !query->comments_extensions)
		return;
	hc_json_array(out, "extensions");
	HC_EACH(step, &query->steps) {
		if (step->reached >= query->limit || !hc_out_is_open(out))
			break;
		hc_json_object(out, NULL);
		hc_json_address(out, "from", hc_heap_get(heap, step->from).address);
		hc_json_address(out, "to", hc_heap_get(heap, step->to).address);
		hc_json_string(out, "rule", query->extensions.items[step->rule]);
		hc_json_bool(out, "repeat", step->is_repeat);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

static void write_address(struct hc_session *session, uint64_t address)
{
	if (session->settings->json) {
		hc_json_address(session->out, NULL, address);
	} else {
		hc_out_hex(session->out, address);
		hc_out_newline(session->out);
	}
}

static struct hc_error *run_enumerate(struct hc_session *session, struct hc_args args)
{
	HC_AUTO_QUERY query = {0};
	struct hc_error *error = hc_query_run(session, args, &query);

	if (error)
		return error;
	if (session->settings->json)
		hc_json_array(session->out, "addresses");
	for (size_t i = 0; i < HC_MIN(query.set.areas.count, query.limit); i++)
		write_address(session, query.set.areas.items[i].range.start);
	for (struct hc_allocation each = {0};
	     query.set.members && hc_query_next(session, &query, &each);)
		write_address(session, each.address);
	if (session->settings->json)
		hc_json_array_end(session->out);
	write_json_steps(session, &query);
	if (session->settings->json && query.kind->range_noun)
		hc_query_write_ranges(session, &query);
	return NULL;
}

const struct hc_command hc_command_enumerate = {
	.name = "enumerate",
	.usage = "SET [TYPE] [/switch VALUE]...",
	.summary = "Print each member's address",
	.examples = "enumerate unreferenced\n",
	.group = HC_GROUP_SETS,
	.option = HC_QUERY_OPTION,
	.run = run_enumerate,
};

struct hc_error *hc_query_list(struct hc_session *session, struct hc_args args,
			       void (*write_more)(struct hc_session *, const struct hc_query *,
						  const struct hc_allocation *))
{
	HC_AUTO_QUERY query = {0};
	struct hc_error *error = hc_query_run(session, args, &query);
	struct hc_out *out = session->out;
	bool json = session->settings->json;

	if (!error && query.kind->range_noun)
		hc_query_write_ranges(session, &query);
	if (error || query.kind->range_noun)
		return error;
	if (json)
		hc_json_array(out, "allocations");
	for (struct hc_allocation each = {0}; hc_query_next(session, &query, &each);) {
		if (json)
			hc_json_object(out, NULL);
		hc_write_allocation_head(session, &each);
		if (write_more)
			write_more(session, &query, &each);
		if (json)
			hc_json_object_end(out);
		else
			hc_out_newline(out);
	}
	if (json)
		hc_json_array_end(out);
	write_json_steps(session, &query);
	hc_query_write_total(session, &query);
	return NULL;
}

static struct hc_error *run_list(struct hc_session *session, struct hc_args args)
{
	return hc_query_list(session, args, NULL);
}

const struct hc_command hc_command_list = {
	.name = "list",
	.usage = "SET [TYPE] [/switch VALUE]...",
	.summary = "Print each member's address and size",
	.examples = "list leaked /limit 10\nlist stacks\n",
	.group = HC_GROUP_SETS,
	.option = HC_QUERY_OPTION,
	.run = run_list,
};
