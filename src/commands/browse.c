// The command `browse`, and what its pane says about a row.
#include "commands/browse_tabs.h"
#include "commands/reports.h"

#include <heapcore/browse/browse.h>

#include <inttypes.h>

extern const struct hc_command hc_command_browse, hc_command_explain, hc_command_memory;

static void describe_owner(struct hc_session *session, uint32_t index)
{
	const struct hc_ownership *ownership = hc_analysis_ownership(session->analysis);
	HC_AUTO_TEXT path = {0};

	if (!ownership)
		return;
	const struct hc_owner *row = &ownership->rows.items[index];
	hc_owner_path(ownership, row, &path);
	hc_out_text(session->out, "%s holds %s in %s allocation%s", hc_text_get(&path),
		    hc_human_size(row->held.bytes).text, hc_grouped(row->held.count).text,
		    hc_plural(row->held.count));
	if (row->own.count && row->children.count)
		hc_out_text(session->out, ", of which %s are this row's own blocks",
			    hc_human_size(row->own.bytes).text);
	hc_out_line(session->out, ".");
}

static void describe_cause(struct hc_session *session, const struct hc_causes *causes,
			   uint32_t index)
{
	if (!causes)
		return;
	const struct hc_cause *cause = &causes->list.items[index];

	hc_out_line(session->out, "With all that hangs from %s: %s in %s allocation%s.",
		    cause->instances > 1 ? "them" : "it", hc_human_size(cause->total.bytes).text,
		    hc_grouped(cause->total.count).text, hc_plural(cause->total.count));
	if (cause->doubt)
		hc_out_line(session->out, "Doubtful: %s", cause->doubt);
}

static struct hc_error *describe_row(struct hc_session *session, const struct hc_browse_row *row)
{
	HC_FREE char *address = hc_format("%" PRIx64, row->example);

	if (row->kind == HC_BROWSED_MEMORY)
		return hc_command_memory.run(session, (struct hc_args){0});
	if (row->kind == HC_BROWSED_OWNER)
		describe_owner(session, row->index);
	else if (row->kind == HC_BROWSED_LEAK)
		describe_cause(session, hc_analysis_leak_causes(session->analysis), row->index);
	else if (row->kind == HC_BROWSED_DOUBT)
		describe_cause(session, hc_analysis_doubtful_causes(session->analysis), row->index);
	if (!row->example)
		return NULL;
	hc_out_line(session->out, "%s, as 'explain %s' gives it:",
		    row->total.count > 1 ? "One of them" : "The block", address);
	return hc_command_explain.run(session, (struct hc_args){(const char *[]){address}, 1});
}

// Other commands write the pane, in a session of its own whose answers go to memory.
static void explain(void *context, const struct hc_browse_row *row, struct hc_text *out)
{
	const struct hc_session *session = context;
	struct hc_settings settings = *session->settings;
	HC_FREE struct hc_out *pane = HC_NEW(struct hc_out);
	struct hc_session aside = {
		.settings = &settings, .out = pane, .analysis = session->analysis};
	HC_FREE char *text = NULL;
	size_t length;

	settings.quiet = true;
	if (!(pane->file = open_memstream(&text, &length)))
		hc_alloc_fail();
	HC_AUTO(hc_error) *error = describe_row(&aside, row);
	if (error)
		hc_out_line(pane, "%s", error->message);
	hc_out_flush(pane);
	fclose(pane->file);
	hc_text_add(out, text);
	hc_caveats_deinit(&aside.own_caveats);
}

static struct hc_error *refresh(void *context, struct hc_browse_model **out)
{
	struct hc_session *session = context;
	bool is_over = false;
	struct hc_error *error = session->renewal->renew(session->renewal->context, &is_over);

	if (error || is_over)
		return error;
	*out = hc_browse_tabs_create(session);
	return *out ? NULL : hc_error_cancelled();
}

static struct hc_error *run_browse(struct hc_session *session, struct hc_args args)
{
	struct hc_browse_source source = {.context = session, .explain = explain};

	if (args.count)
		return hc_usage_error(&hc_command_browse, "it takes no arguments");
	if (session->settings->json)
		return hc_error_new("browse has no JSON form; 'top' has the same tree");
	struct hc_error *error = hc_browse_check_terminal();
	if (error || (error = hc_session_prepare(session)))
		return error;
	struct hc_browse_model *model = hc_browse_tabs_create(session);
	if (!model)
		return hc_error_cancelled();
	if (session->renewal) {
		source.refresh = refresh;
		source.every = session->renewal->every;
	}
	return hc_browse(model, &source);
}

const struct hc_command hc_command_browse = {
	.name = "browse",
	.usage = "",
	.summary = "Explore owners, leaks, types and memory on a full screen",
	.details = "Arrows move and open, / searches, Tab changes the tab, ? lists all keys, and q "
		   "leaves.\n"
		   "With --pid and --every, it refreshes and shows how much each row has grown.\n",
	.examples = "heapcore --browse core\nheapcore --browse --pid 1234 --every 10s\n",
	.group = HC_GROUP_REPORTS,
	.option = HC_BARE_OPTION,
	.needs_no_core = true, // it asks for a terminal before it reads one
	.uses_series = true,
	.run = run_browse,
};
