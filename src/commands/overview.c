#include "commands/reports.h"
#include "commands/script_details.h"

#include <heapcore/analysis/corruption.h>
#include <heapcore/analysis/doubts.h>
#include <heapcore/analysis/places.h>
#include <heapcore/capture/notes.h>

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
	// NULL in the brief form.
	const struct hc_causes *leaks;
	const struct hc_ownership *ownership;
	const struct hc_owner *owner; // also NULL where nothing is anchored
};

static void write_json(struct hc_session *session, const struct overview *overview,
		       const char *dump, const char *owner)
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
	if (!overview->owner)
		return;
	hc_json_object(out, "owner");
	hc_json_string(out, "name", owner);
	hc_json_total(out, overview->owner->held);
	hc_json_object_end(out);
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
	hc_out_line(out, "Memory   %s used in %s allocation%s, %s free, %s of headers",
		    hc_human_size(memory->used.bytes).text, hc_grouped(memory->used.count).text,
		    hc_plural(memory->used.count), hc_human_size(hc_memory_free(memory)).text,
		    hc_human_size(memory->parts[HC_PART_OVERHEAD]).text);
	hc_out_line(out, "         %s of stacks, %s of module data, %s of other mappings",
		    hc_human_size(memory->parts[HC_PART_STACKS]).text,
		    hc_human_size(memory->parts[HC_PART_MODULES]).text,
		    hc_human_size(memory->parts[HC_PART_OTHER]).text);
	if (memory->advice.count)
		hc_out_line(out, "         %s", memory->advice.items[0]);
}

static void write_causes(struct hc_session *session, const struct overview *overview,
			 const char *owner)
{
	const struct hc_causes *leaks = overview->leaks;
	struct hc_out *out = session->out;
	HC_AUTO_TEXT headline = {0};
	bool is_sure = hc_leaks_are_sure(session);

	if (leaks->list.count) {
		hc_cause_headline(leaks->list.items, &headline);
		hc_out_styled_line(
			out, HC_BOLD, "Leaked   %s%s in %s allocation%s, %s cause%s",
			is_sure ? "" : "perhaps ", hc_human_size(leaks->total.bytes).text,
			hc_grouped(leaks->total.count).text, hc_plural(leaks->total.count),
			hc_grouped(leaks->list.count).text, hc_plural(leaks->list.count));
		hc_out_line(out, "         %s%s", leaks->list.count > 1 ? "largest: " : "",
			    headline.chars);
	} else {
		hc_out_line(out, "Leaked   %s", is_sure ? "nothing" : "cannot tell");
	}
	if (overview->owner)
		hc_out_line(out, "Owner    %s holds the most: %s in %s allocation%s", owner,
			    hc_human_size(overview->owner->held.bytes).text,
			    hc_grouped(overview->owner->held.count).text,
			    hc_plural(overview->owner->held.count));
}

static const char *next_step(const struct overview *overview)
{
	if (overview->findings)
		return "corruption";
	if (!overview->leaks)
		return "overview, leaks, top, memory or help";
	if (overview->memory->advice.count)
		return "memory, then top";
	return overview->leaks->list.count ? "leaks, then top" : "top, then memory";
}

static void write_text(struct hc_session *session, const struct overview *overview,
		       const char *dump, const char *owner)
{
	const struct hc_core *core = session->analysis->core;
	struct hc_out *out = session->out;

	hc_out_styled_line(out, HC_BOLD, "Process  %s (pid %" PRIu32 ", %s, %zu thread%s)",
			   *core->arguments ? core->arguments : "unknown", core->pid,
			   core->arch->name, core->threads.count, hc_plural(core->threads.count));
	hc_out_line(out, "Dumped   %s", dump);
	write_trust(session, overview);
	write_memory(out, overview->memory);
	if (overview->leaks)
		write_causes(session, overview, owner);
	else
		hc_out_line(out, "Leaked   not looked for yet");
	hc_write_script_stacks(session);
	hc_write_notes(session);
	hc_out_line(out, "Next: %s", next_step(overview));
}

extern const struct hc_command hc_command_overview;

static struct hc_error *run_overview(struct hc_session *session, struct hc_args args)
{
	struct hc_analysis *analysis = session->analysis;
	bool is_brief = args.count == 1 && !strcmp(args.items[0], "/brief");
	HC_AUTO_TEXT dump = {0};
	HC_AUTO_TEXT owner = {0};

	if (args.count && !is_brief)
		return hc_usage_error(&hc_command_overview, "overview takes no set");
	const hc_findings *findings = hc_analysis_findings(analysis);
	// In this order the heap is marked once, and the largest tables are never there together.
	if (!is_brief && hc_analysis_doubts(analysis))
		hc_analysis_ownership(analysis);
	struct overview overview = {.memory = hc_analysis_memory(analysis),
				    .leaks = is_brief ? NULL : hc_analysis_leak_causes(analysis),
				    .ownership = is_brief ? NULL : hc_analysis_ownership(analysis)};
	if (!findings || !overview.memory ||
	    (!is_brief && (!overview.leaks || !overview.ownership)))
		return hc_error_cancelled();
	overview.findings = findings->count;
	HC_EACH(layer, &analysis->heap->hidden_leaks.list)
		hc_caveats_note(&session->own_caveats, "%s", *layer);
	if (overview.ownership && overview.ownership->rows.items[0].children.count) {
		const struct hc_owner *rows = overview.ownership->rows.items;
		overview.owner =
			hc_owner_accumulation(overview.ownership, &rows[rows[0].children.items[0]]);
		const char *where =
			hc_owner_path(overview.ownership, overview.owner, &owner)->where;
		if (*where)
			hc_text_printf(&owner, " (%s)", where);
	}
	hc_describe_dump(analysis, &dump);
	(session->settings->json ? write_json : write_text)(session, &overview, dump.chars,
							    owner.chars);
	return NULL;
}

const struct hc_command hc_command_overview = {
	.name = "overview",
	.usage = "[/brief]",
	.summary = "The first screen: process, trust, memory, leaks, owner",
	.details = "/brief leaves out the leaks and the owner, which take the longest to find.\n",
	.examples = "overview\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.run = run_overview,
};
