#include "commands/query.h"

#include <heapcore/analysis/summary.h>
#include <heapcore/output/table.h>

#include <inttypes.h>

static void write_json(struct hc_out *out, const struct hc_heap *heap, const hc_groups *groups)
{
	hc_json_array(out, "groups");
	HC_EACH(group, groups) {
		hc_json_object(out, NULL);
		hc_json_string(out, "type", group->type->name);
		hc_json_string(out, "type_source", hc_type_source_name(group->type->source));
		hc_json_number_or_null(out, "size", group->size);
		hc_json_total(out, group->total);
		hc_json_address(out, "example", hc_heap_get(heap, group->example).address);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

static void write_table(struct hc_out *out, const struct hc_heap *heap, const hc_groups *groups)
{
	struct hc_table table = {.alignments = "rrrrll"};

	if (groups->count)
		hc_table_heading(&table, "BYTES\tCOUNT\tEACH\t/size\tTYPE\tSAMPLE");
	HC_EACH(group, groups) {
		struct hc_allocation example = hc_heap_get(heap, group->example);
		HC_AUTO_TEXT sample = {0};
		hc_contents_sample(heap, &example, &sample);
		hc_table_cell(&table, "%s", hc_grouped(group->total.bytes).text);
		hc_table_cell(&table, "%s", hc_grouped(group->total.count).text);
		hc_table_cell(&table, "%s%s", group->size ? "" : "~",
			      hc_grouped(group->total.bytes / group->total.count).text);
		hc_table_cell(&table, "%.0" PRIx64, group->size);
		hc_table_cell(&table, "%s%s", group->type->name ? group->type->name : "?",
			      group->type->source == HC_SOURCE_GUESS ? " (a guess)" : "");
		hc_table_cell(&table, "%s", hc_text_get(&sample));
	}
	hc_table_write(&table, out);
}

static struct hc_error *run_summarize(struct hc_session *session, struct hc_args args)
{
	HC_AUTO_QUERY query = {0};
	HC_FREE_VEC hc_groups groups = {0};
	struct hc_error *error = hc_query_run(session, args, &query);

	if (!error && query.kind->range_noun)
		hc_query_write_ranges(session, &query);
	if (error || query.kind->range_noun)
		return error;
	const struct hc_naming *naming =
		query.total.count ? hc_analysis_naming(session->analysis) : NULL;
	if (naming)
		hc_summarize(naming, query.set.members, &groups);
	groups.count = HC_MIN(groups.count, query.limit);
	(session->settings->json ? write_json : write_table)(session->out, session->analysis->heap,
							     &groups);
	hc_query_write_total(session, &query);
	return NULL;
}

const struct hc_command hc_command_summarize = {
	.name = "summarize",
	.usage = "SET [/switch VALUE]...",
	.summary = "Group a set by type, or by size, largest first",
	.examples = "summarize leaked\nsummarize used /limit 10\n",
	.group = HC_GROUP_SETS,
	.option = HC_QUERY_OPTION,
	.run = run_summarize,
};
