#include "commands/crash.h"
#include "commands/problems.h"
#include "commands/reports.h"
#include "commands/script_details.h"

#include <heapcore/analysis/corruption.h>
#include <heapcore/analysis/doubts.h>
#include <heapcore/analysis/places.h>
#include <heapcore/capture/notes.h>
#include <heapcore/util/work.h>

#include <inttypes.h>
#include <signal.h>

static const char *signal_name(int number)
{
	static const char *const names[] = {
		[SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL",   [SIGTRAP] = "SIGTRAP",
		[SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",
		[SIGSEGV] = "SIGSEGV", [SIGXCPU] = "SIGXCPU", [SIGXFSZ] = "SIGXFSZ",
		[SIGSYS] = "SIGSYS"};

	return (size_t)number < HC_LENGTH(names) ? names[number] : NULL;
}

void hc_describe_dump(const struct hc_analysis *analysis, struct hc_text *out)
{
	static const char *const writers[] = {"the kernel", "gdb", "qemu", "heapcore"};
	const struct hc_core *core = analysis->core;
	const char *name = signal_name(core->signal);
	uint32_t tid;

	hc_text_printf(out, "by %s", writers[core->writer]);
	if (hc_capture_at_exit(core, &tid))
		hc_text_add(out, ", as the program exited");
	else if (name)
		hc_text_printf(out, ", on %s", name);
	else if (core->threads.count)
		hc_text_add(out,
			    core->writer == HC_WRITER_KERNEL ? ", on a signal" : ", while it ran");
	if (core->has_fault_address)
		hc_text_printf(out, " at address 0x%" PRIx64, core->fault_address);
	if (name && core->crashed)
		hc_text_printf(out, " in thread %" PRIu32, core->threads.items[0].tid);
	if (hc_heap_abort_message(analysis->heap).text)
		hc_text_printf(out, ": %s", hc_heap_abort_message(analysis->heap).text);
}

struct overview {
	const struct hc_memory *memory;
	size_t findings;
	const hc_problems *problems;
	// NULL in the brief form.
	const struct hc_causes *leaks;
	const struct hc_ownership *ownership;
	bool leaks_are_sure;
};

static void write_json_owner(struct hc_out *out, const struct hc_ownership *ownership)
{
	const struct hc_owner *owner = hc_largest_owner(ownership);
	HC_AUTO_TEXT name = {0};

	if (!owner)
		return;
	const char *where = hc_owner_path(ownership, owner, &name)->where;
	if (*where)
		hc_text_printf(&name, " (%s)", where);
	hc_json_object(out, "owner");
	hc_json_string(out, "name", name.chars);
	hc_json_total(out, owner->held);
	hc_json_object_end(out);
}

static void write_json(struct hc_session *session, const struct overview *overview,
		       const char *dump)
{
	const struct hc_core *core = session->analysis->core;
	struct hc_out *out = session->out;

	hc_json_object(out, "process");
	hc_json_number(out, "pid", core->pid);
	hc_json_string(out, "name", core->command);
	hc_json_string(out, "arguments", core->arguments);
	hc_json_string(out, "architecture", core->arch->name);
	hc_json_number(out, "threads", core->threads.count);
	hc_json_string(out, "signal", signal_name(core->signal));
	hc_json_string(out, "dumped", dump);
	hc_json_object_end(out);
	hc_json_array(out, "problems");
	HC_EACH(problem, overview->problems) {
		hc_json_object(out, NULL);
		hc_json_problem(out, problem);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
	hc_json_crash(session, "crash");
	hc_json_number(out, "findings", overview->findings);
	hc_json_memory_parts(out, overview->memory);
	hc_write_script_stacks(session);
	if (!overview->leaks)
		return;
	hc_json_object(out, "leaked");
	hc_json_total(out, overview->leaks->total);
	if (overview->leaks->list.count) {
		hc_json_object(out, "largest");
		hc_json_cause(session, overview->leaks->list.items, true);
		hc_json_object_end(out);
	}
	hc_json_object_end(out);
	write_json_owner(out, overview->ownership);
}

static void write_trust(struct hc_session *session, const struct overview *overview)
{
	const struct hc_names *gaps = &session->analysis->caveats.gaps;

	if (overview->findings)
		hc_out_styled_line(session->out, HC_RED,
				   "Heap     corrupt: %zu finding%s; see: corruption",
				   overview->findings, hc_plural(overview->findings));
	if (gaps->list.count)
		hc_out_styled_line(session->out, HC_YELLOW, "Trust    cannot tell: %.*s",
				   (int)strcspn(gaps->list.items[0], ";"), gaps->list.items[0]);
	else if (!overview->findings)
		hc_out_line(
			session->out,
			"Trust    the core is whole, and the heap agrees with malloc's own totals");
}

static void write_memory(struct hc_out *out, const struct hc_memory *memory)
{
	uint64_t unreadable = hc_memory_unreadable(memory);

	hc_out_text(out, "Memory   %s used in %s allocation%s, %s free, %s of headers",
		    hc_human_size(memory->used.bytes).text, hc_grouped(memory->used.count).text,
		    hc_plural(memory->used.count), hc_human_size(hc_memory_free(memory)).text,
		    hc_human_size(memory->parts[HC_PART_OVERHEAD] - unreadable).text);
	if (unreadable)
		hc_out_text(out, ", %s unreadable", hc_human_size(unreadable).text);
	hc_out_newline(out);
	hc_out_line(out, "         %s of stacks, %s of module data, %s of other mappings",
		    hc_human_size(memory->parts[HC_PART_STACKS]).text,
		    hc_human_size(memory->parts[HC_PART_MODULES]).text,
		    hc_human_size(memory->parts[HC_PART_OTHER]).text);
}

static void write_leak(struct hc_out *out, const struct overview *overview, enum hc_style style)
{
	const struct hc_causes *leaks = overview->leaks;
	HC_AUTO_TEXT headline = {0};

	hc_cause_headline(leaks->list.items, &headline);
	hc_out_styled_line(out, style, "Leaked   %s%s in %s allocation%s, %s cause%s",
			   overview->leaks_are_sure ? "" : "perhaps ",
			   hc_human_size(leaks->total.bytes).text,
			   hc_grouped(leaks->total.count).text, hc_plural(leaks->total.count),
			   hc_grouped(leaks->list.count).text, hc_plural(leaks->list.count));
	hc_out_line(out, "         %s%s", leaks->list.count > 1 ? "largest: " : "", headline.chars);
}

// A crash and what bears on trust have their lines further up.
static void write_ranked(struct hc_out *out, const struct overview *overview)
{
	static const char *const titles[HC_PROBLEM_OWNER + 1] = {
		[HC_PROBLEM_LEAK] = "Leaked",	  [HC_PROBLEM_FRAGMENTATION] = "Free",
		[HC_PROBLEM_THREADS] = "Threads", [HC_PROBLEM_DOUBTFUL] = "Doubtful",
		[HC_PROBLEM_MAPPINGS] = "Mapped", [HC_PROBLEM_OWNER] = "Owner"};

	HC_EACH(problem, overview->problems) {
		enum hc_style style = problem == overview->problems->items ? HC_BOLD : HC_PLAIN;
		if (problem->kind == HC_PROBLEM_LEAK)
			write_leak(out, overview, style);
		else if (titles[problem->kind])
			hc_out_styled_line(out, style, "%-9s%s", titles[problem->kind],
					   problem->headline.chars);
		if (problem->kind == HC_PROBLEM_FRAGMENTATION)
			HC_EACH(sentence, &overview->memory->advice)
				hc_out_line(out, "         %s", *sentence);
	}
	if (!overview->leaks)
		hc_out_line(out, "Leaked   not looked for yet");
	else if (!overview->leaks->list.count)
		hc_out_line(out, "Leaked   %s",
			    overview->leaks_are_sure ? "nothing" : "cannot tell");
}

static void write_next(struct hc_out *out, const struct overview *overview)
{
	const char *first = NULL, *second = NULL;

	HC_EACH(problem, overview->problems) {
		if (problem->kind == HC_PROBLEM_UNKNOWN ||
		    (!overview->leaks && problem->kind > HC_PROBLEM_CORRUPTION))
			continue;
		first = first ?: problem->command;
		second = second || !strcmp(first, problem->command) ? second : problem->command;
	}
	if (!overview->leaks)
		hc_out_line(out, "Next: %s",
			    first ?: "overview, leaks, top, browse, memory or help");
	else if (first && (second || strcmp(first, "memory") != 0))
		hc_out_line(out, "Next: %s, then %s", first, second ?: "memory");
	else
		hc_out_line(out, "Next: memory");
}

static void write_text(struct hc_session *session, const struct overview *overview,
		       const char *dump)
{
	const struct hc_core *core = session->analysis->core;
	struct hc_out *out = session->out;

	hc_out_styled_line(out, HC_BOLD, "Process  %s (pid %" PRIu32 ", %s, %zu thread%s)",
			   *core->arguments ? core->arguments : "unknown", core->pid,
			   core->arch->name, core->threads.count, hc_plural(core->threads.count));
	HC_EACH(problem, overview->problems)
		if (problem->kind == HC_PROBLEM_CRASH)
			hc_out_styled_line(out, HC_RED, "Crash    %s",
					   hc_text_get(&problem->detail));
	hc_out_line(out, "Dumped   %s", dump);
	write_trust(session, overview);
	write_memory(out, overview->memory);
	write_ranked(out, overview);
	hc_write_script_stacks(session);
	hc_write_notes(session);
	write_next(out, overview);
}

extern const struct hc_command hc_command_overview;

static struct hc_error *run_overview(struct hc_session *session, struct hc_args args)
{
	struct hc_analysis *analysis = session->analysis;
	bool is_brief = args.count == 1 && !strcmp(args.items[0], "/brief");
	HC_AUTO_TEXT dump = {0};

	if (args.count && !is_brief)
		return hc_usage_error(&hc_command_overview, "overview takes no set");
	const hc_findings *findings = hc_analysis_findings(analysis);
	// In this order the heap is marked once, and the largest tables are never there together.
	if (!is_brief && hc_analysis_doubts(analysis))
		hc_analysis_ownership(analysis);
	struct overview overview = {.memory = hc_analysis_memory(analysis),
				    .leaks = is_brief ? NULL : hc_analysis_leak_causes(analysis),
				    .ownership = is_brief ? NULL : hc_analysis_ownership(analysis)};
	overview.leaks_are_sure = overview.leaks && hc_leaks_are_sure(session);
	HC_AUTO_PROBLEMS problems = hc_problems_find(
		analysis, (struct hc_problem_request){.is_brief = is_brief,
						      .leaks_are_sure = overview.leaks_are_sure});
	if (hc_cancelled() || !findings || !overview.memory ||
	    (!is_brief && (!overview.leaks || !overview.ownership)))
		return hc_error_cancelled();
	overview.findings = findings->count;
	overview.problems = &problems;
	HC_EACH(layer, &analysis->heap->hidden_leaks.list)
		hc_caveats_note(&session->own_caveats, "%s", *layer);
	hc_describe_dump(analysis, &dump);
	(session->settings->json ? write_json : write_text)(session, &overview, dump.chars);
	return NULL;
}

const struct hc_command hc_command_overview = {
	.name = "overview",
	.usage = "[/brief]",
	.summary = "The first screen: the process and its worst problems",
	.details = "A crash and any doubt about the core come first, then the problems by their "
		   "size.\n"
		   "/brief leaves out the leaks and the owner, which take the longest to find.\n",
	.examples = "overview\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.run = run_overview,
};
