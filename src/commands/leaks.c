#include "commands/origin.h"
#include "commands/reports.h"

#include <heapcore/analysis/blind_spots.h>
#include <heapcore/analysis/look_alikes.h>
#include <heapcore/analysis/resident.h>
#include <heapcore/runtime/runtime.h>

#include <inttypes.h>

enum {
	CAUSES_A_SCREEN = 6,
	DOUBTS_A_SCREEN = 2,
	// Finding owners costs more than finding leaks, so in a larger heap only `explain` does it.
	MOST_BLOCKS_FOR_OWNERS = 200000
};

void hc_cause_headline(const struct hc_cause *cause, struct hc_text *out)
{
	hc_text_printf(out, "%s x %s%s", hc_grouped(cause->instances).text,
		       cause->is_cycle ? "cycle  " : "",
		       cause->is_cycle ? cause->cycle : cause->name);
}

void hc_json_cause(struct hc_session *session, const struct hc_cause *cause, bool with_sample)
{
	struct hc_out *out = session->out;
	HC_AUTO_TEXT site = {0}, likely_site = {0};

	if (cause->site)
		hc_sites_describe(hc_analysis_sites(session->analysis), cause->site, &site);
	if (cause->likely_site)
		hc_sites_describe(hc_analysis_sites(session->analysis), cause->likely_site,
				  &likely_site);
	hc_json_string(out, "kind", cause->is_cycle ? "cycle" : "root");
	hc_json_string(out, "type", cause->type ? cause->type->name : NULL);
	hc_json_string(out, "type_source", cause->type ? hc_label_source_name(cause->type) : NULL);
	hc_json_string(out, "name", cause->name);
	hc_json_string(out, "cycle", cause->cycle);
	hc_json_number_or_null(out, "size", cause->size);
	hc_json_number(out, "instances", cause->instances);
	hc_json_total(out, cause->total);
	hc_json_number(out, "resident", cause->total.bytes - cause->untouched);
	hc_json_address(out, "example",
			hc_heap_get(session->analysis->heap, cause->example).address);
	hc_json_string(out, "sample", with_sample ? cause->sample : NULL);
	hc_json_string(out, "site", site.chars);
	hc_json_string(out, "likely_site", likely_site.chars);
	hc_json_origin(out, hc_analysis_origin(session->analysis, cause->example));
	hc_json_string(out, "doubt", cause->doubt);
}

bool hc_write_look_alikes(struct hc_analysis *analysis, const struct hc_cause *cause,
			  struct hc_text *out)
{
	const struct hc_look_alikes *alikes = hc_analysis_look_alikes(analysis, cause->type);

	if (!alikes)
		return false;
	hc_text_printf(out, "%s of this type %s in use, %sunder ", hc_grouped(alikes->count).text,
		       alikes->count == 1 ? "is" : "are",
		       alikes->count > alikes->row->own.count ? "some " : "");
	hc_owner_short_path(hc_analysis_ownership(analysis), NULL, alikes->row, out);
	hc_text_printf(out, "; see: explain %" PRIx64,
		       hc_heap_get(analysis->heap, alikes->row->example).address);
	return true;
}

bool hc_leaks_are_sure(struct hc_session *session)
{
	const struct hc_causes *lost = hc_analysis_leak_causes(session->analysis);
	const char *risk =
		lost && lost->total.count ? hc_analysis_false_leak_risk(session->analysis) : NULL;

	if (risk)
		hc_caveats_note(&session->own_caveats, "%s", risk);
	return !risk && hc_analysis_is_reliable(session->analysis) &&
	       (!session->analysis->heap->hidden_leaks.list.count || (lost && lost->total.count));
}

static void write_json(struct hc_session *session, const struct hc_causes *causes, uint64_t limit)
{
	hc_json_total(session->out, causes->total);
	hc_json_array(session->out, "causes");
	for (size_t i = 0; i < HC_MIN(causes->list.count, limit); i++) {
		hc_json_object(session->out, NULL);
		hc_json_cause(session, &causes->list.items[i], true);
		hc_json_object_end(session->out);
	}
	hc_json_array_end(session->out);
}

static void write_cause(struct hc_session *session, const struct hc_cause *cause)
{
	struct hc_out *out = session->out;
	HC_AUTO_TEXT text = {0};

	hc_cause_headline(cause, &text);
	if (!cause->site && !cause->likely_site)
		hc_text_add_origin(&text, ", ",
				   hc_analysis_origin(session->analysis, cause->example));
	hc_out_line(out, "%10s  %s", hc_human_size(cause->total.bytes).text, text.chars);
	hc_text_truncate(&text, 0);
	if (cause->total.count > cause->instances)
		hc_text_printf(
			&text, "%s%s allocations, %s%s; ",
			cause->total.count % cause->instances ? "about " : "",
			hc_grouped((cause->total.count + cause->instances / 2) / cause->instances)
				.text,
			hc_human_size(cause->total.bytes / cause->instances).text,
			cause->instances > 1 ? " each" : "");
	if (hc_residency_differs(cause->total.bytes, cause->total.bytes - cause->untouched))
		hc_text_printf(&text, "only %s resident; ",
			       hc_human_size(cause->total.bytes - cause->untouched).text);
	if (cause->sample)
		hc_text_printf(&text, "holds %s; ", cause->sample);
	hc_out_line(out, "%12s%ssee: explain %" PRIx64, "", hc_text_get(&text),
		    hc_heap_get(session->analysis->heap, cause->example).address);
	hc_text_truncate(&text, 0);
	if (cause->site) {
		hc_sites_describe(hc_analysis_sites(session->analysis), cause->site, &text);
		hc_out_line(out, "%12sallocated in %s", "", text.chars);
	} else if (cause->likely_site) {
		hc_sites_describe(hc_analysis_sites(session->analysis), cause->likely_site, &text);
		hc_out_line(out,
			    "%12solder than the recording; by likeness, probably allocated in %s",
			    "", text.chars);
	}
	hc_text_truncate(&text, 0);
	if (!cause->doubt && session->analysis->heap->count <= MOST_BLOCKS_FOR_OWNERS &&
	    hc_write_look_alikes(session->analysis, cause, &text))
		hc_out_line(out, "%12s%s", "", text.chars);
	struct hc_allocation example = hc_heap_get(session->analysis->heap, cause->example);
	if (!cause->doubt &&
	    hc_script_life_of(session->analysis->heap, &example).fate == HC_FATE_COUNTED)
		hc_out_line(out, "%12scounted references that nothing holds: a forgotten Py_DECREF",
			    "");
	if (cause->doubt)
		hc_out_styled_line(out, HC_YELLOW, "%12s%s", "", cause->doubt);
}

static void write_causes(struct hc_session *session, const struct hc_causes *causes, uint64_t limit)
{
	uint64_t rest = causes->total.bytes;

	for (size_t i = 0; i < HC_MIN(causes->list.count, limit); i++) {
		write_cause(session, &causes->list.items[i]);
		rest -= causes->list.items[i].total.bytes;
	}
	if (causes->list.count > limit)
		hc_out_line(session->out, "%10s  in %s more; see: leaks /limit %zu",
			    hc_human_size(rest).text, hc_grouped(causes->list.count - limit).text,
			    causes->list.count);
}

static void write_text(struct hc_session *session, const struct hc_causes *lost,
		       const struct hc_causes *doubtful, uint64_t limit)
{
	struct hc_out *out = session->out;
	struct hc_total threads = hc_analysis_doubts(session->analysis)->lost_threads;
	bool is_sure = hc_leaks_are_sure(session), is_cut = limit == UINT64_MAX;

	if (lost->total.count)
		hc_out_styled_line(out, HC_BOLD, "%s %s in %s allocation%s, %s cause%s",
				   hc_human_size(lost->total.bytes).text,
				   is_sure ? "lost" : "may be lost",
				   hc_grouped(lost->total.count).text, hc_plural(lost->total.count),
				   hc_grouped(lost->list.count).text, hc_plural(lost->list.count));
	else
		hc_out_styled_line(out, HC_BOLD, "%s",
				   !is_sure ? "Cannot tell: no leak shows in what could be read."
				   : doubtful->total.count ? "Nothing is lost for certain."
							   : "Nothing is lost.");
	write_causes(session, lost, is_cut ? CAUSES_A_SCREEN : limit);
	if (doubtful->total.count)
		hc_out_styled_line(out, HC_BOLD, "%s doubtful in %s allocation%s",
				   hc_human_size(doubtful->total.bytes).text,
				   hc_grouped(doubtful->total.count).text,
				   hc_plural(doubtful->total.count));
	write_causes(session, doubtful, is_cut ? DOUBTS_A_SCREEN : limit);
	if (threads.count)
		hc_out_styled_line(
			out, HC_YELLOW,
			"%s finished thread%s never joined, with %s of stack; see: list stacks",
			hc_grouped(threads.count).text, threads.count == 1 ? " was" : "s were",
			hc_human_size(threads.bytes).text);
	hc_write_notes(session);
	hc_out_line(out, "Next: %s",
		    lost->total.count ? "summarize leaked"
				      : "top, for what holds the memory that is in use");
}

extern const struct hc_command hc_command_leaks;

static struct hc_error *run_leaks(struct hc_session *session, struct hc_args args)
{
	uint64_t limit = UINT64_MAX;
	struct hc_error *error = hc_take_limit(&args, &limit);

	if (error || args.count)
		return error ? error : hc_usage_error(&hc_command_leaks, "leaks takes no set");
	const struct hc_causes *lost = hc_analysis_leak_causes(session->analysis);
	const struct hc_causes *doubtful = hc_analysis_doubtful_causes(session->analysis);
	if (!lost || !doubtful)
		return hc_error_cancelled();
	HC_EACH(layer, &session->analysis->heap->hidden_leaks.list)
		hc_caveats_gap(&session->own_caveats, "%s", *layer);
	if (!session->settings->json) {
		write_text(session, lost, doubtful, limit);
		return NULL;
	}
	write_json(session, lost, limit);
	hc_json_bool(session->out, "certain", hc_leaks_are_sure(session));
	hc_json_object(session->out, "unjoined_threads");
	hc_json_total(session->out, hc_analysis_doubts(session->analysis)->lost_threads);
	hc_json_object_end(session->out);
	hc_json_object(session->out, "doubtful");
	write_json(session, doubtful, limit);
	hc_json_object_end(session->out);
	return NULL;
}

const struct hc_command hc_command_leaks = {
	.name = "leaks",
	.usage = "[/limit N]",
	.summary = "Group leaked memory by its cause",
	.details = "A cause is a block that nothing points at, or a cycle, with all that hangs "
		   "from it.\n"
		   "Alike causes are merged. Doubtful allocations follow, each group with its "
		   "reason.\n",
	.examples = "leaks\nleaks /limit 20\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.run = run_leaks,
};
