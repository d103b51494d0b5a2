#include "commands/query.h"

#include <heapcore/analysis/naming.h>
#include <heapcore/analysis/reach.h>
#include <heapcore/record/preload.h>
#include <heapcore/util/work.h>

#include <elf.h>
#include <inttypes.h>

enum {
	SITES_ON_A_SCREEN = 6,
	CALLERS_SHOWN = 2,
	TEMPORARIES_SHOWN = 2,
	INDENT = 10,
};

extern const struct hc_command hc_command_sites;

struct report {
	struct hc_out *out;
	const struct hc_sites *sites;
	struct hc_site_rows grouped;
	size_t live_rows; // the others follow
	struct hc_site_view view;
	const char *about; // "~" before an estimate
};

static void write_json_total(struct hc_out *out, const char *key, struct hc_total total)
{
	hc_json_object(out, key);
	hc_json_total(out, total);
	hc_json_object_end(out);
}

static void write_json_frame(struct hc_out *out, const struct hc_site_frame *frame)
{
	hc_json_object(out, NULL);
	hc_json_string(out, "function", frame->function);
	hc_json_string(out, "file", frame->file);
	hc_json_number_or_null(out, "line", frame->line);
	hc_json_string(out, "module", frame->module);
	hc_json_address_or_null(out, "offset", frame->offset);
	hc_json_bool(out, "inlined", frame->is_inlined);
	hc_json_string(out, "language", hc_site_language_name(frame->language));
	hc_json_object_end(out);
}

// Whoever asks for a depth gets whole stacks, from the innermost frame that is no allocator's or
// standard library's. That is what the first release gave, and users' tools read.
static void write_json_folded_frames(const struct report *report, const struct hc_site_row *row)
{
	const struct hc_site_frame *frame;
	bool has_begun = false;

	if (!report->view.depth || !row->example)
		return;
	for (size_t i = 0; (frame = hc_sites_inner_frame(report->sites, row->example_id, i)); i++) {
		has_begun |= !frame->is_runtime;
		if (has_begun)
			write_json_frame(report->out, frame);
	}
}

static void write_json_frames(const struct report *report, const struct hc_site_row *row)
{
	struct hc_out *out = report->out;
	const struct hc_site_frame *frame;

	hc_json_array(out, "frames");
	write_json_folded_frames(report, row);
	for (size_t i = 0; i < row->site->depth; i++)
		write_json_frame(out, hc_sites_frame(report->sites, row->site, i));
	hc_json_array_end(out);
	hc_json_array(out, "inner_frames");
	for (size_t i = 0;
	     row->example && (frame = hc_sites_inner_frame(report->sites, row->example_id, i)); i++)
		write_json_frame(out, frame);
	hc_json_array_end(out);
}

static void write_json_row(const struct report *report, const struct hc_site_row *row)
{
	struct hc_out *out = report->out;
	bool has_history = !hc_sites_tables(report->sites)->profiler;

	hc_json_object(out, NULL);
	hc_json_string(out, "name", row->site->name);
	hc_json_total(out, row->total);
	hc_json_number(out, "requested", row->requested);
	write_json_total(out, "leaked", row->leaked);
	if (has_history) {
		write_json_total(out, "allocated", row->site->allocated);
		write_json_total(out, "freed", row->site->freed);
	} else {
		hc_json_string(out, "allocated", NULL);
		hc_json_string(out, "freed", NULL);
	}
	hc_json_string(out, "verdict", has_history ? hc_site_verdict_name(row->verdict) : NULL);
	if (row->total.count && has_history) {
		hc_json_object(out, "age_us");
		hc_json_number(out, "newest", row->newest);
		hc_json_number(out, "mean", row->mean_age);
		hc_json_number(out, "oldest", row->oldest);
		hc_json_object_end(out);
	} else {
		hc_json_string(out, "age_us", NULL);
	}
	hc_json_address_or_null(out, "example", row->example);
	hc_json_string(out, "via", row->site->via);
	write_json_frames(report, row);
	hc_json_object_end(out);
}

static void write_json(const struct report *report, uint64_t limit)
{
	struct hc_out *out = report->out;
	const struct hc_record_tables *tables = hc_sites_tables(report->sites);

	hc_json_total(out, report->grouped.all);
	write_json_total(out, "unrecorded", report->grouped.unrecorded);
	hc_json_number_or_null(out, "sample_interval", tables->sample_interval);
	hc_json_string(out, "profiler", tables->profiler);
	hc_json_number(out, "duration_us", tables->latest_time);
	hc_json_array(out, "sites");
	for (size_t i = 0; i < HC_MIN(report->grouped.rows.count, limit) && hc_out_is_open(out);
	     i++)
		write_json_row(report, &report->grouped.rows.items[i]);
	hc_json_array_end(out);
}

// Unless a depth was asked for: the program's next few frames, and one with a name among them.
static void write_callers(const struct report *report, const struct hc_site *site)
{
	const struct hc_site_frame *first = hc_sites_frame(report->sites, site, 0);
	bool has_name = first->function;

	for (size_t i = 1, shown = 0; i < site->depth; i++) {
		const struct hc_site_frame *frame = hc_sites_frame(report->sites, site, i);
		bool is_first_name = frame->function && !has_name;
		// Rust's runtime is called by a `main` that nobody wrote.
		bool is_startup = frame->function && !frame->line &&
				  strcmp(frame->function, "main") == 0 && has_name &&
				  hc_sites_frame(report->sites, site, i - 1)->is_runtime;
		bool is_foreign = frame->is_runtime || (frame->is_library && !first->is_library);
		if (!report->view.depth &&
		    (is_foreign || is_startup || (shown >= CALLERS_SHOWN && !is_first_name)))
			continue;
		HC_AUTO_TEXT text = {0};
		hc_site_frame_describe(frame, &text);
		hc_out_styled_line(report->out, HC_DIM, "%*sfrom %s", INDENT, "", text.chars);
		has_name |= is_first_name;
		shown++;
	}
}

static void write_history(const struct report *report, const struct hc_site_row *row)
{
	const struct hc_site *site = row->site;
	struct hc_out *out = report->out;
	bool grows = site->verdict == HC_SITE_GROWING || site->verdict == HC_SITE_SEEPING;

	hc_out_text(out, "%*s", INDENT, "");
	hc_out_style(out, row->leaked.count ? HC_RED : grows ? HC_YELLOW : HC_GREEN);
	hc_out_text(out, "%s", hc_site_verdict_name(row->verdict));
	if (row->leaked.count && row->verdict != HC_SITE_LOST)
		hc_out_text(out, "; %s%s leaked (%s)", report->about,
			    hc_grouped(row->leaked.count).text,
			    hc_human_size(row->leaked.bytes).text);
	hc_out_style(out, HC_PLAIN);
	hc_out_text(out, "; %s%s allocated, %s%s freed; %s requested; aged %s", report->about,
		    hc_grouped(site->allocated.count).text, report->about,
		    hc_grouped(site->freed.count).text, hc_human_size(row->requested).text,
		    hc_human_age(row->newest).text);
	if (strcmp(hc_human_age(row->newest).text, hc_human_age(row->oldest).text) != 0)
		hc_out_text(out, " to %s", hc_human_age(row->oldest).text);
	hc_out_newline(out);
}

static void write_row(const struct report *report, const struct hc_site_row *row)
{
	HC_AUTO_TEXT place = {0};

	hc_sites_describe(report->sites, row->site, &place);
	hc_out_styled_line(report->out, HC_BOLD, "%*s  %s%s x %s", INDENT - 2,
			   hc_human_size(row->total.bytes).text, report->about,
			   hc_grouped(row->total.count).text, place.chars);
	write_callers(report, row->site);
	if (!hc_sites_tables(report->sites)->profiler)
		write_history(report, row);
	else if (row->leaked.count)
		hc_out_styled_line(report->out, HC_RED, "%*s%s%s leaked (%s)", INDENT, "",
				   report->about, hc_grouped(row->leaked.count).text,
				   hc_human_size(row->leaked.bytes).text);
}

static void write_temporaries(const struct report *report)
{
	size_t end = HC_MIN(report->grouped.rows.count, report->live_rows + TEMPORARIES_SHOWN);

	for (size_t i = report->live_rows; i < end; i++) {
		const struct hc_site *site = report->grouped.rows.items[i].site;
		HC_AUTO_TEXT place = {0};
		hc_sites_describe(report->sites, site, &place);
		hc_out_line(report->out, "%*s  %s: %s; %s%s allocated (%s), all freed", INDENT - 2,
			    "0 B", place.chars, hc_site_verdict_name(site->verdict), report->about,
			    hc_grouped(site->allocated.count).text,
			    hc_human_size(site->allocated.bytes).text);
	}
}

static void write_rest(const struct report *report, size_t shown)
{
	const struct hc_record_tables *tables = hc_sites_tables(report->sites);
	struct hc_total rest = {0}, objects = report->grouped.in_runtime;
	struct hc_total unrecorded = {report->grouped.unrecorded.count - objects.count,
				      report->grouped.unrecorded.bytes - objects.bytes};

	for (size_t i = shown; i < report->live_rows; i++)
		hc_total_add(&rest, report->grouped.rows.items[i].total);
	if (shown < report->live_rows)
		hc_out_line(report->out, "%*s  %s%s x at %s more site%s; '/limit N' shows more%s",
			    INDENT - 2, hc_human_size(rest.bytes).text, report->about,
			    hc_grouped(rest.count).text, hc_grouped(report->live_rows - shown).text,
			    hc_plural(report->live_rows - shown),
			    report->view.depth ? "" : ", '/depth 1' joins them by line");
	if (objects.count && !*report->about)
		hc_out_line(report->out,
			    "%*s  %s x with no call stack: in the interpreter's own heap%s",
			    INDENT - 2, hc_human_size(objects.bytes).text,
			    hc_grouped(objects.count).text,
			    tables->interpreters[HC_RECORD_PYTHON].is_present
				    ? ", which PYTHONMALLOC=malloc turns off in the usual build"
				    : "");
	if (unrecorded.count && !*report->about)
		hc_out_line(report->out, "%*s  %s x with no call stack: %s", INDENT - 2,
			    hc_human_size(unrecorded.bytes).text, hc_grouped(unrecorded.count).text,
			    tables->is_attached ? "allocated before the recording began, or free"
			    : tables->missed || tables->dropped
				    ? "not recorded, free, or malloc's own"
				    : "free, or malloc's own");
}

static void write_switches(const struct report *report, size_t shown)
{
	bool has_script = false, has_library = false;

	for (size_t i = 0; i < shown; i++) {
		const struct hc_site *site = report->grouped.rows.items[i].site;
		has_script |= hc_sites_frame(report->sites, site, 0)->language != HC_RECORD_NATIVE;
		has_library |= site->calls_library;
	}
	if (has_script || has_library)
		hc_out_styled_line(
			report->out, HC_DIM, "%*s%s%s%s", INDENT, "",
			report->view.is_inner ? "" : "'/inner' shows the frames inside libraries",
			has_script && !report->view.is_inner ? ", " : "",
			has_script ? "'/native' shows the interpreter's frames" : "");
}

static void write_text(const struct report *report, uint64_t limit)
{
	const struct hc_record_tables *tables = hc_sites_tables(report->sites);
	struct hc_total all = report->grouped.all;
	size_t shown = HC_MIN(report->live_rows, limit == UINT64_MAX ? SITES_ON_A_SCREEN : limit);

	hc_out_line(report->out, "%s in %s allocation%s, from %s site%s%s%s",
		    hc_human_size(all.bytes).text, hc_grouped(all.count).text, hc_plural(all.count),
		    hc_grouped(report->live_rows).text, hc_plural(report->live_rows),
		    tables->profiler ? ", as sampled by " : " over ",
		    tables->profiler ? tables->profiler : hc_human_age(tables->latest_time).text);
	for (size_t i = 0; i < shown && hc_out_is_open(report->out); i++)
		write_row(report, &report->grouped.rows.items[i]);
	write_rest(report, shown);
	write_temporaries(report);
	write_switches(report, shown);
}

// Passes all but its own switches on to `query`, after the set `used` where none is named.
static struct hc_error *parse(struct hc_args args, hc_strs *query, struct hc_site_view *view)
{
	uint64_t depth = 0;

	if (!args.count || args.items[0][0] == '/')
		HC_PUSH(query, "used");
	for (size_t i = 0; i < args.count; i++) {
		if (strcmp(args.items[i], "/inner") == 0)
			view->is_inner = true;
		else if (strcmp(args.items[i], "/native") == 0)
			view->is_native = true;
		else if (strcmp(args.items[i], "/depth") != 0)
			HC_PUSH(query, args.items[i]);
		else if (++i == args.count || !hc_parse_number(args.items[i], 10, &depth) || !depth)
			return hc_error_new("/depth needs a number of frames, as in '/depth 1'");
	}
	view->depth = HC_MIN(depth, UINT32_MAX);
	return NULL;
}

// Sites with nothing alive belong to no set, so only the plain report has them.
static bool is_whole_heap(const hc_strs *query)
{
	for (size_t i = 1; i < query->count; i += 2)
		if (strcmp(query->items[i], "/limit") != 0)
			return false;
	return query->count && strcmp(query->items[0], "used") == 0;
}

static struct hc_error *find_sites(struct hc_session *session, const struct hc_sites **out)
{
	*out = hc_analysis_any_sites(session->analysis);
	if (hc_cancelled())
		return hc_error_cancelled();
	if (!*out && session->analysis->record)
		return hc_error_new("the recorder's tables in this core are damaged, or of a later "
				    "format than this heapcore reads");
	if (!*out && session->analysis->core->auxv.size &&
	    !hc_core_auxv(session->analysis->core, AT_BASE))
		return hc_record_advise("this core has no call stacks, and the recorder cannot be "
					"loaded into a static program, so link it dynamically");
	if (!*out)
		return hc_record_advise("this core has no call stacks");
	if (hc_sites_tables(*out)->is_damaged)
		hc_caveats_gap(&session->own_caveats,
			       "the recorder's tables are incomplete, so any site's counts may be "
			       "off; take the core again");
	return NULL;
}

static void write_report(struct hc_session *session, struct report *report, uint64_t limit)
{
	const struct hc_site_row *rows = report->grouped.rows.items;

	report->about = hc_sites_tables(report->sites)->sample_interval ? "~" : "";
	while (report->live_rows < report->grouped.rows.count &&
	       rows[report->live_rows].total.count)
		report->live_rows++;
	if (session->settings->json) {
		write_json(report, limit);
		return;
	}
	write_text(report, limit);
	hc_write_notes(session);
	if (report->live_rows)
		hc_out_line(report->out, "see: explain %" PRIx64, rows[0].example);
}

static struct hc_error *run_sites(struct hc_session *session, struct hc_args args)
{
	struct report report = {.out = session->out};
	HC_FREE_VEC hc_strs words = {0};
	HC_AUTO_QUERY query = {0};
	struct hc_error *error = parse(args, &words, &report.view);

	if (!error)
		error = find_sites(session, &report.sites);
	if (!error)
		error = hc_query_run(session, (struct hc_args){words.items, words.count}, &query);
	if (error)
		return error;
	if (!query.set.members)
		return hc_usage_error(&hc_command_sites, "only a set of allocations has sites");

	bool is_usual = !report.view.depth && !report.view.is_inner && !report.view.is_native;
	HC_AUTO(hc_sites) *regrouped =
		is_usual ? NULL : hc_sites_regroup(report.sites, report.view);
	if (hc_cancelled())
		return hc_error_cancelled();
	report.sites = regrouped ? regrouped : report.sites;
	report.grouped =
		hc_sites_group(report.sites, query.set.members,
			       hc_analysis_leaked(session->analysis), is_whole_heap(&words));
	if (!hc_cancelled())
		write_report(session, &report, query.limit);
	free(report.grouped.rows.items);
	return hc_cancelled() ? hc_error_cancelled() : NULL;
}

const struct hc_command hc_command_sites = {
	.name = "sites",
	.usage = "[SET] [/depth N] [/inner] [/native] [/switch VALUE]...",
	.summary = "Group allocations by the call stack that made them",
	.details =
		"Needs a process that ran with the recorder: 'heapcore --record --run -- "
		"PROGRAM',\n"
		"or libheapcore-record.so in LD_PRELOAD. The ages of a site's live blocks tell\n"
		"whether it is growing, bounded or mostly temporary.\n"
		"A site begins at the program's own innermost frame, or at its script's.\n"
		"/depth N tells sites apart by their first N frames only, and shows all of those.\n"
		"/inner also tells them apart by the frames inside libraries.\n"
		"/native shows the interpreter's frames in place of the script's.\n",
	.examples = "sites\nsites leaked\nsites /depth 1\nsites used /minage 10m /function parse\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.run = run_sites,
};
