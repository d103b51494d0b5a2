// Commands from a file.
#include <heapcore/commands/command.h>

#include <heapcore/util/lines.h>

#include <sys/stat.h>

enum {
	DEEPEST = 32
};

struct hc_script {
	struct hc_lines lines;
	char *name;
	unsigned line; // on which the command under way starts; 0 between commands
	unsigned depth;
	struct hc_script *outer;
};

struct hc_error *hc_session_locate(const struct hc_session *session, struct hc_error *error)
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

void hc_session_run_sourced(struct hc_session *session)
{
	HC_FREE struct hc_script *script = HC_TAKE(session->sourced);

	if (!script)
		return;
	run(session, script);
	fclose(script->lines.file);
}

extern const struct hc_command hc_command_source;

// The script runs after this has answered, since each of its commands has an answer of its own.
static struct hc_error *run_source(struct hc_session *session, struct hc_args args)
{
	FILE *file;

	if (args.count != 1)
		return hc_usage_error(&hc_command_source,
				      "name one file, in quotes if it has blanks");
	if (hc_session_is_reading(session, args.items[0]))
		return hc_error_new("%s is running already; a script cannot source itself",
				    args.items[0]);
	if (session->script && session->script->depth == DEEPEST)
		return hc_error_new("scripts are nested more than %d deep", DEEPEST);
	struct hc_error *error = hc_lines_open(args.items[0], &file);
	if (error)
		return error;
	session->sourced = HC_NEW(struct hc_script);
	*session->sourced =
		(struct hc_script){.lines.file = file, .name = hc_strdup(args.items[0])};
	return NULL;
}

const struct hc_command hc_command_source = {
	.name = "source",
	.usage = "FILE",
	.summary = "Run the commands in a file",
	.details = "A '#' begins a comment, and a line that ends with a backslash goes on in the "
		   "next.\n",
	.group = HC_GROUP_SESSION,
	.needs_no_core = true,
	.run = run_source,
};

static struct hc_error *run_quit(struct hc_session *session, struct hc_args args)
{
	(void)args;
	session->has_quit = true;
	return NULL;
}

const struct hc_command hc_command_quit = {
	.name = "quit",
	.usage = "",
	.summary = "Leave, as Ctrl-D does",
	.group = HC_GROUP_SESSION,
	.needs_no_core = true,
	.run = run_quit,
};

const struct hc_command hc_command_exit = {
	.name = "exit",
	.usage = "",
	.summary = "The same as quit",
	.group = HC_GROUP_SESSION,
	.needs_no_core = true,
	.run = run_quit,
};
