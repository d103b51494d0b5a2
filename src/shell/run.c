// Runs commands: one line, or a script, which may source further scripts.
#include "shell/answer.h"
#include "shell/redirect.h"

#include <heapcore/util/work.h>

static void run_sourced(struct hc_session *session);

// Leaves the answer open.
static struct hc_error *start(struct hc_session *session, const struct hc_command *command,
			      struct hc_args args)
{
	hc_answer_begin(session, command->name);
	session->reports_damage = command->reports_damage;
	struct hc_error *error = command->needs_no_core ? NULL : hc_session_prepare(session);
	return error ? error : command->run(session, args);
}

// The answer goes to a file, and the usual output says which, or what went wrong.
static void answer_aside(struct hc_session *session, const struct hc_command *command,
			 struct hc_args args, const char *suffix)
{
	HC_FREE struct hc_redirection redirection = {0};
	struct hc_error *error = hc_redirection_begin(&redirection, session, command, args, suffix);

	if (!error) {
		error = start(session, command, args);
		if (!error && hc_cancelled())
			error = hc_error_cancelled();
		if (!error)
			hc_answer_end(session, NULL);
		error = hc_redirection_end(&redirection, session, error);
	}
	hc_answer_begin(session, command->name);
	if (!error && session->settings->json)
		hc_json_string(session->out, "redirected", redirection.path);
	else if (!error)
		hc_out_line(session->out, "Wrote results to %s", redirection.path);
	hc_answer_end(session, error);
}

void hc_session_run_words(struct hc_session *session, const char *const *words, size_t count)
{
	const struct hc_command *command;
	struct hc_error *error = hc_command_find(words[0], &command);
	HC_FREE_VEC hc_strs rest = {0};
	const char *suffix = NULL;

	for (size_t i = 1; !error && i < count; i++)
		if (!strcmp(words[i], "|") || !strcmp(words[i], ">"))
			error = hc_error_new(
				"'%s' works in a shell only; 'redirect on' sends answers to files",
				words[i]);
	if (error) {
		session->reports_damage = false;
		hc_answer_begin(session, words[0]);
		hc_answer_end(session, error);
		return;
	}
	for (size_t i = 1; i < count; i++)
		if (i + 1 < count && !strcmp(words[i], "/redirectSuffix"))
			suffix = words[++i];
		else
			HC_PUSH(&rest, words[i]);
	struct hc_args args = {rest.count ? rest.items : words + 1, rest.count};
	if ((suffix || session->redirects) && !command->needs_no_core)
		answer_aside(session, command, args, suffix);
	else
		hc_answer_end(session, start(session, command, args));
	run_sourced(session);
}

void hc_session_run(struct hc_session *session, const char *line)
{
	struct hc_names storage = {0};
	HC_FREE_VEC hc_strs words = {0};
	struct hc_error *error = hc_split_words(line, &storage, &words);

	if (error)
		hc_session_fail(session, error);
	else if (words.count)
		hc_session_run_words(session, words.items, words.count);
	hc_names_deinit(&storage);
}

// Takes a backslash off the end of the words from `first` on. False where there is none.
static bool take_backslash(struct hc_names *storage, hc_strs *words, size_t first)
{
	if (words->count == first || !hc_ends_with(HC_LAST(words), "\\"))
		return false;
	const char *last = HC_POP(words);
	HC_FREE char *rest = hc_strndup(last, strlen(last) - 1);
	if (*rest)
		HC_PUSH(words, hc_names_intern(storage, rest));
	return true;
}

// Runs the next command, however many lines it has. False at the end of what can be read.
static bool run_next(struct hc_session *session, struct hc_script *script)
{
	struct hc_names storage = {0};
	HC_FREE_VEC hc_strs words = {0};
	struct hc_error *error = NULL;
	const char *line = "";

	script->line = script->lines.number + 1;
	for (bool goes_on = true; goes_on;) {
		size_t first = words.count;
		if ((error = hc_lines_next(&script->lines, &line))) {
			error = hc_error_wrap(error, "%s", script->name);
			script->line = 0;
		} else if (line) {
			error = hc_split_words(line, &storage, &words);
		}
		goes_on = line && !error &&
			  (take_backslash(&storage, &words, first) || (first && *line == '#'));
	}
	if (error)
		hc_session_fail(session, error);
	else if (words.count)
		hc_session_run_words(session, words.items, words.count);
	hc_names_deinit(&storage);
	return line;
}

static void run(struct hc_session *session, struct hc_script *script)
{
	script->outer = session->script;
	script->depth = script->outer ? script->outer->depth + 1 : 0;
	session->script = script;
	while (!session->has_quit && hc_out_is_open(session->out) && run_next(session, script)) {
	}
	session->script = script->outer;
	hc_lines_deinit(&script->lines);
	free(script->name);
}

void hc_session_run_script(struct hc_session *session, FILE *file, const char *name)
{
	run(session, &(struct hc_script){.lines.file = file, .name = hc_strdup(name)});
}

static void run_sourced(struct hc_session *session)
{
	HC_FREE struct hc_script *script = HC_TAKE(session->sourced);

	if (!script)
		return;
	run(session, script);
	fclose(script->lines.file);
}

struct hc_error *hc_session_source(struct hc_session *session, const char *path)
{
	enum {
		DEEPEST = 32
	};
	FILE *file;

	if (hc_session_is_reading(session, path))
		return hc_error_new("%s is running already; a script cannot source itself", path);
	if (session->script && session->script->depth == DEEPEST)
		return hc_error_new("scripts are nested more than %d deep", DEEPEST);
	struct hc_error *error = hc_lines_open(path, &file);
	if (error)
		return error;
	session->sourced = HC_NEW(struct hc_script);
	*session->sourced = (struct hc_script){.lines.file = file, .name = hc_strdup(path)};
	return NULL;
}
