// Wraps each answer in what every answer has: warnings, notes and a status.
#include "shell/answer.h"

#include <heapcore/output/status.h>
#include <heapcore/util/work.h>

#include <sys/stat.h>

enum {
	JSON_SCHEMA = 1
};

enum hc_status hc_status_worse(enum hc_status a, enum hc_status b)
{
	static const int ranks[] = {
		[HC_ANSWERED] = 0, [HC_CANNOT_TELL] = 1, [HC_CHECK_FAILED] = 2, [HC_ERROR] = 3};

	return ranks[a] >= ranks[b] ? a : b;
}

void hc_session_deinit(struct hc_session *session)
{
	hc_analysis_destroy(HC_TAKE(session->analysis));
	hc_caveats_deinit(&session->own_caveats);
}

static char *damage_warning(const struct hc_session *session)
{
	const struct hc_heap *heap = session->analysis ? session->analysis->heap : NULL;

	if (!heap || !heap->damage.count || session->reports_damage)
		return NULL;
	return hc_format("the heap is corrupt in %zu place%s, so counts may be off (%s could not "
			 "be read as chunks, "
			 "and nothing that those bytes point at is called leaked); see: corruption",
			 heap->damage.count, hc_plural(heap->damage.count),
			 hc_human_size(hc_ranges_size(&heap->lost)).text);
}

static void warn(const struct hc_session *session, const char *text)
{
	if (session->names_core && session->analysis)
		hc_status_say("warning", "%s: %s", session->analysis->core->path, text);
	else
		hc_status_say("warning", "%s", text);
}

// Each goes to stderr once in a session.
static void tell_warnings(struct hc_session *session)
{
	const struct hc_names *gaps =
		session->analysis ? &session->analysis->caveats.gaps : &(struct hc_names){0};
	HC_FREE char *damage = session->damage_told ? NULL : damage_warning(session);

	for (; session->gaps_told < gaps->list.count; session->gaps_told++)
		warn(session, gaps->list.items[session->gaps_told]);
	for (; session->own_gaps_told < session->own_caveats.gaps.list.count;
	     session->own_gaps_told++)
		warn(session, session->own_caveats.gaps.list.items[session->own_gaps_told]);
	for (; session->cautions_told < session->own_caveats.cautions.list.count;
	     session->cautions_told++)
		warn(session, session->own_caveats.cautions.list.items[session->cautions_told]);
	if (damage)
		warn(session, damage);
	session->damage_told |= damage != NULL;
}

// Adds the script's name and line, unless the command came from elsewhere.
static struct hc_error *locate(const struct hc_session *session, struct hc_error *error)
{
	const struct hc_script *script = session->script;

	return script && script->line && script->lines.file != stdin
		       ? hc_error_wrap(error, "%s:%u", script->name, script->line)
		       : error;
}

bool hc_session_is_reading(const struct hc_session *session, const char *path)
{
	struct stat file, open;

	for (const struct hc_script *script = session->script; script; script = script->outer)
		if (!stat(path, &file) && !fstat(fileno(script->lines.file), &open) &&
		    file.st_dev == open.st_dev && file.st_ino == open.st_ino)
			return true;
	return false;
}

struct hc_error *hc_session_prepare(struct hc_session *session)
{
	struct hc_error *error = NULL;

	if (!session->analysis)
		error = hc_analysis_open(session->core_path, &session->settings->binaries,
					 &session->analysis);
	// No later command would fare better.
	session->has_quit |= error && !session->is_interactive;
	if (!error)
		error = hc_analysis_index(session->analysis);
	if (!error)
		tell_warnings(session);
	return error;
}

static void write_sentences(struct hc_out *out, const struct hc_names *sentences)
{
	HC_EACH(sentence, &sentences->list)
		hc_json_string(out, NULL, *sentence);
}

static void close_json(const struct hc_session *session, const char *damage, bool is_reliable,
		       const struct hc_error *error)
{
	const struct hc_caveats *caveats =
		session->analysis ? &session->analysis->caveats : &(struct hc_caveats){0};
	struct hc_out *out = session->out;

	if (error)
		hc_json_string(out, "error", error->message);
	hc_json_bool(out, "reliable", is_reliable);
	hc_json_array(out, "warnings");
	write_sentences(out, &caveats->gaps);
	write_sentences(out, &session->own_caveats.gaps);
	write_sentences(out, &session->own_caveats.cautions);
	if (damage)
		hc_json_string(out, NULL, damage);
	hc_json_array_end(out);
	hc_json_array(out, "notes");
	write_sentences(out, &caveats->notes);
	write_sentences(out, &session->own_caveats.notes);
	hc_json_array_end(out);
	hc_json_object_end(out);
	hc_json_line_end(out);
}

void hc_answer_begin(struct hc_session *session, const char *name)
{
	hc_caveats_deinit(&session->own_caveats);
	session->own_gaps_told = session->cautions_told = 0;
	hc_status_show();
	if (!session->settings->json)
		return;
	hc_json_object(session->out, NULL);
	hc_json_number(session->out, "schema", JSON_SCHEMA);
	hc_json_string(session->out, "command", name);
	if (session->names_core)
		hc_json_string(session->out, "core",
			       session->analysis ? session->analysis->core->path
						 : session->core_path);
}

void hc_answer_end(struct hc_session *session, struct hc_error *failure)
{
	HC_AUTO(hc_error) *error = failure;
	HC_FREE char *damage = damage_warning(session);
	bool is_reliable = !damage && hc_caveats_reliable(&session->own_caveats) &&
			   (!session->analysis || hc_caveats_reliable(&session->analysis->caveats));

	if (!error && hc_cancelled())
		error = hc_error_cancelled();
	if (!error && hc_core_file_shrank())
		error = hc_error_new(
			"a file shrank while it was being read, so the answer is void; wait until "
			"the core is written, and open it again");
	if (error)
		error = locate(session, error);
	if (session->settings->json)
		close_json(session, damage, is_reliable, error);
	else if (hc_cancelled())
		session->out->used = 0;
	if (!error)
		tell_warnings(session);
	hc_out_flush(session->out);
	hc_status_hide();
	if (error && session->names_core && session->analysis)
		hc_status_say(NULL, "%s: %s", session->analysis->core->path, error->message);
	else if (error)
		hc_status_say(NULL, "%s", error->message);
	session->status = hc_status_worse(session->status, error	 ? HC_ERROR
							   : is_reliable ? HC_ANSWERED
									 : HC_CANNOT_TELL);
}

void hc_session_fail(struct hc_session *session, struct hc_error *error)
{
	hc_answer_begin(session, NULL);
	hc_answer_end(session, error);
}

void hc_json_total(struct hc_out *out, struct hc_total total)
{
	hc_json_number(out, "count", total.count);
	hc_json_number(out, "bytes", total.bytes);
}

void hc_write_notes(struct hc_session *session)
{
	if (session->settings->quiet)
		return;
	if (session->analysis)
		HC_EACH(note, &session->analysis->caveats.notes.list)
			hc_out_styled_line(session->out, HC_DIM, "note: %s", *note);
	HC_EACH(note, &session->own_caveats.notes.list)
		hc_out_styled_line(session->out, HC_DIM, "note: %s", *note);
}
