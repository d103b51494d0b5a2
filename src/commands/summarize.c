#include "commands/origin.h"
#include "commands/query.h"

#include <heapcore/analysis/group_origin.h>
#include <heapcore/analysis/set_types.h>
#include <heapcore/analysis/summary.h>
#include <heapcore/naming/contents.h>
#include <heapcore/naming/script.h>
#include <heapcore/output/table.h>

#include <inttypes.h>

enum {
	MOST_ORIGINS = 50 // groups, from the first
};

static const struct hc_origin *origin_of(struct hc_session *session, const uint64_t *members,
					 const hc_groups *groups, const struct hc_group *group)
{
	return group - groups->items < MOST_ORIGINS
		       ? hc_analysis_group_origin(session->analysis, members, group)
		       : NULL;
}

static void write_json(struct hc_session *session, const uint64_t *members, const hc_groups *groups)
{
	struct hc_out *out = session->out;

	hc_json_array(out, "groups");
	HC_EACH(group, groups) {
		hc_json_object(out, NULL);
		hc_json_string(out, "type", group->label->name);
		hc_json_string(out, "type_source", hc_label_source_name(group->label));
		hc_json_number_or_null(out, "size", group->size);
		hc_json_total(out, group->total);
		hc_json_address(out, "example",
				hc_heap_get(session->analysis->heap, group->example).address);
		for (int part = 0; part < 2; part++) {
			const char *key = part ? "rounding" : "spare";
			if (group->measured)
				hc_json_number(out, key, part ? group->rounding : group->spare);
			else
				hc_json_string(out, key, NULL);
		}
		hc_json_number(out, "headers", group->headers);
		hc_json_string(out, "site", group->site ? group->site->name : NULL);
		hc_json_origin(out, origin_of(session, members, groups, group));
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

static void write_table(struct hc_session *session, const struct hc_naming *naming,
			const uint64_t *members, const hc_groups *groups)
{
	const struct hc_heap *heap = session->analysis->heap;
	bool has_spare = false, has_sites = false;

	HC_EACH(group, groups) {
		has_spare |= group->spare;
		has_sites |= group->site != NULL;
	}
	HC_FREE char *alignments =
		hc_format("rrrr%sll%s", has_spare ? "r" : "", has_sites ? "l" : "");
	HC_FREE char *titles =
		hc_format("BYTES\tCOUNT\tEACH\t/size\t%sTYPE\t%sSAMPLE", has_spare ? "SPARE\t" : "",
			  has_sites ? "MOSTLY FROM\t" : "");
	struct hc_table table = {.alignments = alignments};
	if (groups->count)
		hc_table_heading(&table, titles);
	HC_EACH(group, groups) {
		struct hc_allocation example = hc_heap_get(heap, group->example);
		HC_AUTO_TEXT sample = {0};
		if (!hc_script_write_sample(naming, &example, &sample))
			hc_contents_sample(heap, &example, &sample);
		hc_table_cell(&table, "%s", hc_grouped(group->total.bytes).text);
		hc_table_cell(&table, "%s", hc_grouped(group->total.count).text);
		hc_table_cell(&table, "%s%s", group->size ? "" : "~",
			      hc_grouped(group->total.bytes / group->total.count).text);
		hc_table_cell(&table, "%.0" PRIx64, group->size);
		if (has_spare)
			hc_table_cell(&table, "%s",
				      group->spare ? hc_grouped(group->spare).text : "");
		hc_table_cell(&table, "%s%s", group->label->name ? group->label->name : "?",
			      hc_label_caveat(group->label));
		if (has_sites)
			hc_table_cell(&table, "%s", group->site ? group->site->name : "");
		if (!group->site && !hc_label_identifies(group->label))
			hc_text_add_origin(&sample, sample.length ? ", " : "",
					   origin_of(session, members, groups, group));
		hc_table_cell(&table, "%s", hc_text_get(&sample));
	}
	hc_table_write(&table, session->out);
}

// Only where it is a fair part of the whole.
static void write_waste(struct hc_out *out, const hc_groups *groups, uint64_t bytes)
{
	uint64_t spare = 0, rounding = 0, headers = 0;

	HC_EACH(group, groups) {
		spare += group->spare;
		rounding += group->rounding;
		headers += group->headers;
	}
	if (spare + rounding > bytes / 20)
		hc_out_line(out,
			    "Of these, at least %s is spare capacity and %s malloc's rounding; its "
			    "headers add %s.",
			    hc_human_size(spare).text, hc_human_size(rounding).text,
			    hc_human_size(headers).text);
}

static int more_first(const void *left, const void *right)
{
	const struct hc_group *a = left, *b = right;

	return a->total.count != b->total.count ? HC_COMPARE(b->total.count, a->total.count)
						: HC_COMPARE(a->example, b->example);
}

static void summarize_allocations(struct hc_session *session, const struct hc_query *query)
{
	HC_FREE_VEC hc_groups groups = {0};
	const struct hc_naming *naming =
		query->total.count ? hc_analysis_naming(session->analysis) : NULL;

	if (naming)
		hc_summarize_in_detail(naming, hc_analysis_sites(session->analysis),
				       query->set.members, &groups);
	if (query->sorting == HC_SORT_RESIDENT)
		hc_caveats_note(&session->own_caveats, "These rows are sorted by their bytes; only "
						       "a listing is sorted by what is resident.");
	if (query->sorting == HC_SORT_COUNT)
		HC_SORT(&groups, more_first);
	hc_groups shown = {groups.items, HC_MIN(groups.count, query->limit), 0};
	if (session->settings->json) {
		write_json(session, query->set.members, &shown);
	} else {
		write_table(session, naming, query->set.members, &shown);
		write_waste(session->out, &groups, query->total.bytes);
	}
	hc_query_write_total(session, query);
}

struct kind_total {
	struct hc_total total;
	enum hc_area_kind kind;
};

static int larger_kind_first(const void *left, const void *right)
{
	const struct kind_total *a = left, *b = right;

	return a->total.bytes != b->total.bytes ? HC_COMPARE(b->total.bytes, a->total.bytes)
						: HC_COMPARE(a->kind, b->kind);
}

static void summarize_ranges(struct hc_session *session, const struct hc_query *query)
{
	struct kind_total kinds[HC_AREA_KINDS] = {0};
	struct hc_table table = {.alignments = "rrl"};
	struct hc_out *out = session->out;
	bool json = session->settings->json;

	HC_EACH(area, &query->set.areas) {
		kinds[area->kind].kind = area->kind;
		hc_total_add(&kinds[area->kind].total,
			     (struct hc_total){1, hc_range_size(area->range)});
	}
	hc_sort(kinds, HC_AREA_KINDS, sizeof(*kinds), larger_kind_first);
	if (json)
		hc_json_array(out, "kinds");
	else if (query->total.count)
		hc_table_heading(&table, "BYTES\tCOUNT\tUSE");
	for (size_t i = 0; i < HC_MIN(HC_AREA_KINDS, query->limit) && kinds[i].total.count; i++) {
		if (json) {
			hc_json_object(out, NULL);
			hc_json_string(out, "kind", hc_area_kind_name(kinds[i].kind));
			hc_json_total(out, kinds[i].total);
			hc_json_object_end(out);
			continue;
		}
		hc_table_cell(&table, "%s", hc_grouped(kinds[i].total.bytes).text);
		hc_table_cell(&table, "%s", hc_grouped(kinds[i].total.count).text);
		hc_table_cell(&table, "%s", hc_area_kind_name(kinds[i].kind));
	}
	if (json)
		hc_json_array_end(out);
	hc_table_write(&table, out);
	(json ? hc_query_write_ranges : hc_query_write_total)(session, query);
}

static int busier_signature_first(const void *left, const void *right)
{
	const struct hc_signature_use *a = left, *b = right;

	return a->count != b->count ? HC_COMPARE(b->count, a->count)
				    : HC_COMPARE(a->signature->address, b->signature->address);
}

static void write_signature(struct hc_session *session, const struct hc_signature_use *use,
			    struct hc_table *table)
{
	if (!session->settings->json) {
		hc_table_cell(table, "%s", hc_grouped(use->count).text);
		hc_table_cell(table, "%" PRIx64, use->signature->address);
		hc_table_cell(table, "%s", use->signature->name);
		return;
	}
	hc_json_object(session->out, NULL);
	hc_json_address(session->out, "address", use->signature->address);
	hc_json_string(session->out, "name", use->signature->name);
	hc_json_bool(session->out, "vtable", use->signature->is_vtable);
	hc_json_bool(session->out, "named", use->signature->is_named);
	hc_json_number(session->out, "count", use->count);
	hc_json_object_end(session->out);
}

static struct hc_error *summarize_signatures(struct hc_session *session, struct hc_args args)
{
	uint64_t limit = UINT64_MAX, named = 0, vtables = 0;
	struct hc_error *error = hc_take_limit(&args, &limit);
	struct hc_table table = {.alignments = "rrl"};
	HC_FREE_VEC HC_VEC(struct hc_signature_use) uses = {0};

	if (error || args.count > 1)
		return error ? error : hc_error_new("'summarize signatures' takes only /limit N");
	const struct hc_signed *found = hc_analysis_signed(session->analysis);
	if (!found)
		return hc_error_cancelled();
	HC_EACH(use, &found->uses) {
		HC_PUSH(&uses, *use);
		named += use->signature->is_named;
		vtables += use->signature->is_vtable;
	}
	HC_SORT(&uses, busier_signature_first);
	if (session->settings->json)
		hc_json_array(session->out, "signatures");
	else if (uses.count && limit)
		hc_table_heading(&table, "COUNT\tSIGNATURE\tNAME");
	for (size_t i = 0; i < HC_MIN(uses.count, limit); i++)
		write_signature(session, &uses.items[i], &table);
	if (session->settings->json) {
		hc_json_array_end(session->out);
		hc_json_number(session->out, "count", uses.count);
		return NULL;
	}
	hc_table_write(&table, session->out);
	hc_out_line(session->out,
		    "%zu signatures: %" PRIu64 " vtables with names, %" PRIu64
		    " without, and %" PRIu64 " other constants.",
		    uses.count, named, vtables - named, uses.count - vtables);
	return NULL;
}

static struct hc_error *run_summarize(struct hc_session *session, struct hc_args args)
{
	HC_AUTO_QUERY query = {0};

	if (args.count && !strcmp(args.items[0], "signatures"))
		return summarize_signatures(session, args);
	struct hc_error *error = hc_query_run(session, args, &query);
	if (!error)
		(query.kind->range_noun ? summarize_ranges : summarize_allocations)(session,
										    &query);
	return error;
}

const struct hc_command hc_command_summarize = {
	.name = "summarize",
	.usage = "SET [TYPE] [/switch VALUE]... | signatures",
	.summary = "Group a set by type, or by size, largest first",
	.details = "SPARE is the part of the bytes that containers have reserved but do not use. "
		   "Ranges\n"
		   "are grouped by their use. 'signatures' lists the vtables and other constants "
		   "that\n"
		   "allocations start with.\n",
	.examples =
		"summarize leaked\nsummarize used /sortby count /limit 10\nsummarize writable\n",
	.group = HC_GROUP_SETS,
	.option = HC_QUERY_OPTION,
	.run = run_summarize,
};
