// Gathers the data that src/output/page draws. Whatever the process wrote stays out without
// --with-contents: its arguments, its last words, samples, and the values that findings quote.
#include "commands/document.h"
#include "commands/problems.h"
#include "commands/report_blocks.h"
#include "commands/report_charts.h"
#include "commands/report_crash.h"
#include "commands/report_growth.h"
#include "commands/reports.h"

#include <heapcore/analysis/corruption.h>
#include <heapcore/capture/notes.h>
#include <heapcore/output/page.h>

#include <unistd.h>

enum {
	MOST_FINDINGS = 100,
	MOST_SIZE_CLASSES = 5,
	MOST_SENTENCES = 50
};

// The file that further commands can be run on, if there is one.
static const char *kept_core(const struct hc_core *core)
{
	return strcmp(core->path, "-") != 0 && !access(core->path, F_OK) ? hc_base_name(core->path)
									 : NULL;
}

static void write_process(const struct hc_session *session, struct hc_out *out)
{
	const struct hc_core *core = session->analysis->core;
	const struct hc_module *executable = hc_core_executable(core);
	const char *abort_message = hc_heap_abort_message(session->analysis->heap).text;
	bool with_contents = session->settings->with_contents;
	struct hc_moment moment = hc_moment_of(core);
	HC_AUTO_TEXT dump = {0};
	HC_AUTO_TEXT build = {0};

	hc_describe_dump(session->analysis, &dump);
	if (abort_message && !with_contents)
		hc_text_truncate(&dump, strcspn(dump.chars, ":"));
	for (unsigned i = 0; executable && i < executable->build_id_size; i++)
		hc_text_printf(&build, "%02x", executable->build_id[i]);
	hc_json_object(out, "process");
	hc_json_moment(out, &moment);
	hc_page_name(out, "arguments", with_contents ? core->arguments : NULL);
	hc_page_name(out, "core", kept_core(core));
	hc_json_bool(out, "is_running",
		     core->writer == HC_WRITER_HEAPCORE && !core->crashed &&
			     !hc_capture_at_exit(core, &(uint32_t){0}));
	hc_json_string(out, "build", build.chars);
	hc_json_string(out, "architecture", core->arch->name);
	hc_json_number(out, "threads", core->threads.count);
	hc_page_name(out, "dumped", dump.chars);
	hc_json_object_end(out);
}

static void write_problems(struct hc_analysis *analysis, const hc_problems *problems,
			   struct hc_out *out)
{
	hc_json_array(out, "problems");
	HC_EACH(problem, problems) {
		hc_json_object(out, NULL);
		hc_json_problem(out, problem);
		if (problem->cause)
			hc_report_cause_maker(analysis, problem->cause, out);
		else if (problem->row)
			hc_report_maker(out, problem->row->site, problem->row->origin);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
}

static bool has_growth(const hc_problems *problems)
{
	HC_EACH(problem, problems)
		if (problem->growth)
			return true;
	return false;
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

static void write_memory(const struct hc_heap *heap, const struct hc_memory *memory,
			 uint64_t garbage, struct hc_out *out)
{
	hc_json_object(out, "memory");
	hc_json_memory_parts(out, memory);
	hc_json_number(out, "allocations", memory->used.count);
	hc_json_number(out, "mapped", memory->parts[HC_PART_USED_MAPPED]);
	hc_json_number(out, "garbage", garbage);
	hc_json_number(out, "unreadable", hc_memory_unreadable(memory));
	hc_json_number(out, "free_resident", memory->free_resident);
	hc_json_number(out, "trimmable", memory->trimmable);
	hc_json_allocators(out, heap, memory);
	hc_json_size_classes(out, memory, MOST_SIZE_CLASSES);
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

static void write_sentences(struct hc_out *out, const char *key,
			    const struct hc_names *const *lists, size_t list_count)
{
	size_t written = 0;

	hc_json_array(out, key);
	for (size_t i = 0; i < list_count; i++)
		HC_EACH(sentence, &lists[i]->list)
			if (written++ < MOST_SENTENCES)
				hc_json_string(out, NULL, *sentence);
	hc_json_array_end(out);
}

static void write_caveats(struct hc_session *session, struct hc_out *out)
{
	const struct hc_caveats *core = &session->analysis->caveats, *own = &session->own_caveats;
	const struct hc_names *warnings[] = {&core->gaps, &own->gaps, &core->cautions,
					     &own->cautions};
	const struct hc_names *notes[] = {&core->notes, &own->notes};

	HC_EACH(layer, &session->analysis->heap->hidden_leaks.list)
		hc_caveats_note(&session->own_caveats, "%s", *layer);
	write_sentences(out, "warnings", warnings, HC_LENGTH(warnings));
	write_sentences(out, "notes", notes, HC_LENGTH(notes));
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
	// With the whole naming first, a lost block has the same name in every section.
	if (!findings || !memory || !hc_analysis_naming(analysis))
		return hc_error_cancelled();

	hc_page_begin(out);
	hc_json_string(out, "version", HC_VERSION);
	hc_json_bool(out, "with_contents", session->settings->with_contents);
	write_process(session, out);
	hc_report_crash(analysis, out);
	write_findings(session, findings, out);
	hc_report_flames(analysis, out);
	hc_report_causes(session, out);
	write_memory(analysis->heap, memory, hc_report_types(session, out), out);
	hc_report_arenas(analysis, memory, out);
	// Last, since any stage may add to the caveats.
	struct hc_problem_request request = {.leaks_are_sure = hc_leaks_are_sure(session),
					     .diff = diff,
					     .diff_has_gaps = session->own_caveats.gaps.list.count};
	HC_AUTO_PROBLEMS problems = hc_problems_find(analysis, request);
	write_problems(analysis, &problems, out);
	if (diff)
		hc_report_growth(session, diff, has_growth(&problems), out);
	hc_json_bool(out, "reliable", hc_analysis_is_reliable(analysis));
	hc_json_bool(out, "leaks_are_sure", request.leaks_are_sure);
	write_caveats(session, out);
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
