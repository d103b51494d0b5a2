// Gathers the data that src/output/page draws. Whatever the process wrote stays out without
// --with-contents: its arguments, its last words, samples, and the values that findings quote.
#include "commands/document.h"
#include "commands/report_charts.h"
#include "commands/reports.h"

#include <heapcore/analysis/corruption.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/analysis/summary.h>
#include <heapcore/output/page.h>

enum {
	MOST_CAUSES = 100,
	MOST_TYPES = 500, // anchored, and as many leaked
	MOST_FINDINGS = 100,
	MOST_SENTENCES = 50
};

static void write_process(const struct hc_session *session, struct hc_out *out)
{
	const struct hc_core *core = session->analysis->core;
	const struct hc_module *executable = hc_core_executable(core);
	const char *abort_message = hc_heap_abort_message(session->analysis->heap).text;
	bool with_contents = session->settings->with_contents;
	HC_AUTO_TEXT dump = {0};

	hc_describe_dump(session->analysis, &dump);
	if (abort_message && !with_contents)
		hc_text_truncate(&dump, strcspn(dump.chars, ":"));
	hc_json_object(out, "process");
	hc_page_name(out, "name", executable ? executable->name : core->command);
	hc_page_name(out, "arguments", with_contents ? core->arguments : NULL);
	hc_page_name(out, "core", hc_base_name(core->path));
	hc_json_number(out, "pid", core->pid);
	hc_json_string(out, "architecture", core->arch->name);
	hc_json_number(out, "threads", core->threads.count);
	hc_page_name(out, "dumped", dump.chars);
	hc_json_object_end(out);
}

static void write_findings(const struct hc_session *session, const hc_findings *findings,
			   struct hc_out *out)
{
	hc_json_number(out, "finding_count", findings->count);
	hc_json_array(out, "findings");
	for (size_t i = 0; i < HC_MIN(findings->count, MOST_FINDINGS); i++) {
		const struct hc_damage *finding = &findings->items[i];
		hc_json_object(out, NULL);
		hc_json_string(out, "kind", hc_damage_kind_name(finding->kind));
		hc_json_address_or_null(out, "address", finding->bytes.start);
		hc_json_address_or_null(out, "culprit", finding->culprit);
		hc_json_string(out, "message",
			       session->settings->with_contents ? finding->message : NULL);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

static void write_memory(const struct hc_memory *memory, struct hc_out *out)
{
	hc_json_object(out, "memory");
	hc_json_memory_parts(out, memory);
	hc_json_number(out, "allocations", memory->used.count);
	hc_json_number(out, "mapped", memory->parts[HC_PART_USED_MAPPED]);
	hc_json_number(out, "trimmable", memory->trimmable);
	hc_json_bool(out, "exact_residency", memory->residency == HC_RESIDENCY_EXACT);
	hc_json_object(out, "resident");
	hc_json_number(out, "heap", memory->resident_heap);
	hc_json_number(out, "stacks", memory->resident[HC_PART_STACKS]);
	hc_json_number(out, "modules", memory->resident[HC_PART_MODULES]);
	hc_json_number(out, "other", memory->resident[HC_PART_OTHER]);
	hc_json_object_end(out);
	hc_json_array(out, "advice");
	HC_EACH(sentence, &memory->advice)
		hc_json_string(out, NULL, *sentence);
	hc_json_array_end(out);
	hc_json_object_end(out);
}

static void write_largest_owner(const struct hc_ownership *ownership, struct hc_out *out)
{
	const struct hc_owner *rows = ownership->rows.items;
	HC_AUTO_TEXT path = {0};

	if (!rows[0].children.count)
		return;
	const struct hc_owner *owner =
		hc_owner_accumulation(ownership, &rows[rows[0].children.items[0]]);
	hc_json_object(out, "largest_owner");
	hc_page_name(out, "where", hc_owner_path(ownership, owner, &path)->where);
	hc_page_name(out, "name", hc_text_get(&path));
	hc_json_total(out, owner->held);
	hc_json_object_end(out);
}

static void write_cause(const struct hc_session *session, const struct hc_cause *cause,
			struct hc_out *out)
{
	HC_AUTO_TEXT site = {0};

	if (cause->site)
		hc_sites_describe(hc_analysis_sites(session->analysis), cause->site, &site);
	hc_json_object(out, NULL);
	hc_page_name(out, "name", cause->name);
	hc_page_name(out, "cycle", cause->cycle);
	hc_json_number(out, "instances", cause->instances);
	hc_json_total(out, cause->total);
	hc_json_address(out, "example",
			hc_heap_get(session->analysis->heap, cause->example).address);
	hc_page_name(out, "sample", session->settings->with_contents ? cause->sample : NULL);
	hc_page_name(out, "site", site.chars);
	hc_json_string(out, "doubt", cause->doubt);
	hc_json_object_end(out);
}

static void write_causes(const struct hc_session *session, const char *key,
			 const struct hc_causes *causes, struct hc_out *out)
{
	hc_json_object(out, key);
	hc_json_total(out, causes->total);
	hc_json_number(out, "cause_count", causes->list.count);
	hc_json_array(out, "causes");
	for (size_t i = 0; i < HC_MIN(causes->list.count, MOST_CAUSES); i++)
		write_cause(session, &causes->list.items[i], out);
	hc_json_array_end(out);
	hc_json_object_end(out);
}

// Returns how many groups there are, written or not.
static size_t write_types(const struct hc_session *session, const struct hc_naming *naming,
			  const uint64_t *members, bool is_leaked, struct hc_out *out)
{
	const struct hc_heap *heap = session->analysis->heap;
	HC_FREE_VEC hc_groups groups = {0};

	hc_summarize(naming, members, &groups);
	for (size_t i = 0; i < HC_MIN(groups.count, MOST_TYPES); i++) {
		const struct hc_group *group = &groups.items[i];
		struct hc_allocation example = hc_heap_get(heap, group->example);
		HC_AUTO_TEXT sample = {0};
		if (session->settings->with_contents)
			hc_contents_sample(heap, &example, &sample);
		hc_json_object(out, NULL);
		hc_page_name(out, "name", group->label->name);
		hc_json_string(out, "source", hc_label_source_name(group->label));
		hc_json_bool(out, "leaked", is_leaked);
		hc_json_total(out, group->total);
		hc_json_number_or_null(out, "size", group->size);
		hc_page_name(out, "sample", sample.chars);
		hc_json_object_end(out);
	}
	return groups.count;
}

static void write_sentences(struct hc_out *out, const char *key, const struct hc_names *first,
			    const struct hc_names *second)
{
	size_t count = first->list.count;

	hc_json_array(out, key);
	for (size_t i = 0; i < HC_MIN(count + second->list.count, MOST_SENTENCES); i++)
		hc_json_string(out, NULL,
			       i < count ? first->list.items[i] : second->list.items[i - count]);
	hc_json_array_end(out);
}

static struct hc_error *write_page(struct hc_session *session, struct hc_args earlier,
				   struct hc_out *out)
{
	struct hc_analysis *analysis = session->analysis;
	HC_AUTO(hc_diff) *diff = NULL;
	struct hc_error *error =
		earlier.count || session->watched ? hc_session_diff(session, earlier, &diff) : NULL;

	if (error)
		return error;
	const hc_findings *findings = hc_analysis_findings(analysis);
	const struct hc_memory *memory = hc_analysis_memory(analysis);
	const struct hc_naming *naming = hc_analysis_naming(analysis);
	const struct hc_ownership *ownership = hc_analysis_ownership(analysis);
	const struct hc_causes *lost = hc_analysis_leak_causes(analysis);
	const struct hc_causes *doubtful = hc_analysis_doubtful_causes(analysis);
	const uint64_t *anchored = hc_analysis_anchored(analysis);
	const uint64_t *leaked = hc_analysis_leaked(analysis);
	if (!findings || !memory || !naming || !ownership || !lost || !doubtful || !anchored ||
	    !leaked)
		return hc_error_cancelled();

	hc_page_begin(out);
	hc_json_string(out, "version", HC_VERSION);
	hc_json_bool(out, "with_contents", session->settings->with_contents);
	write_process(session, out);
	write_findings(session, findings, out);
	write_memory(memory, out);
	write_largest_owner(ownership, out);
	write_causes(session, "leaks", lost, out);
	write_causes(session, "doubtful", doubtful, out);
	hc_json_array(out, "types");
	size_t type_count = write_types(session, naming, anchored, false, out);
	type_count += write_types(session, naming, leaked, true, out);
	hc_json_array_end(out);
	hc_json_number(out, "type_count", type_count);
	hc_report_flames(analysis, out);
	hc_report_arenas(analysis, memory, out);
	if (diff)
		hc_report_growth(session, diff, out);
	// Last, since any stage may add to them.
	hc_json_bool(out, "reliable", hc_analysis_is_reliable(analysis));
	hc_json_bool(out, "leaks_are_sure", hc_leaks_are_sure(session));
	HC_EACH(layer, &analysis->heap->hidden_leaks.list)
		hc_caveats_note(&session->own_caveats, "%s", *layer);
	write_sentences(out, "warnings", &analysis->caveats.gaps, &session->own_caveats.gaps);
	write_sentences(out, "notes", &analysis->caveats.notes, &session->own_caveats.notes);
	hc_page_end(out);
	return NULL;
}

extern const struct hc_command hc_command_report;

static struct hc_error *run_report(struct hc_session *session, struct hc_args args)
{
	if (!args.count)
		return hc_usage_error(&hc_command_report, "name the file to write");
	struct hc_args earlier = {args.items + 1, args.count - 1};
	struct hc_settings reading = {.inputs = {(const char **)earlier.items, earlier.count, 0}};
	struct hc_error *error = hc_check_output_path(&reading, args.items[0]);

	// `report a.json b.json` has forgotten the page's name.
	if (!error && hc_is_snapshot_file(args.items[0]))
		error = hc_error_new(
			"%s looks like a snapshot, so it will not be overwritten; name "
			"the page first",
			args.items[0]);
	return error ? error : hc_write_document(session, args.items[0], write_page, earlier);
}

const struct hc_command hc_command_report = {
	.name = "report",
	.usage = "FILE [EARLIER_FILE]...",
	.summary = "Write one HTML page to look at and to share",
	.details = "Earlier cores or snapshots, oldest first, add a chart of growth. The page uses "
		   "no\n"
		   "network, and has none of the process's data without --with-contents.\n",
	.examples = "report heap.html\nreport heap.html before.json\n",
	.group = HC_GROUP_FILES,
	.option = HC_FILE_OPTION,
	.takes_earlier = true,
	.uses_series = true,
	.run = run_report,
};
