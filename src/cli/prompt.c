#include "cli/prompt.h"

#include "cli/pager.h"

#include <heapcore/output/status.h>
#include <heapcore/shell/command.h>
#include <heapcore/util/work.h>

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

enum {
	HISTORY_LINES = 1000
};

// readline's callbacks take no context.
static struct hc_session *current;
static struct hc_names offered;

static char *history_path(void)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	char *path;

	if (state && state[0] == '/')
		path = hc_format("%s/heapcore/history", state);
	else if (home && *home)
		path = hc_format("%s/.local/state/heapcore/history", home);
	else
		return NULL;
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	return path;
}

static void remember(const char *line, const char *path)
{
	HIST_ENTRY *last = history_get(history_base + history_length - 1);

	if (!line[strspn(line, " \t")] || (last && !strcmp(last->line, line)))
		return;
	add_history(line);
	if (path && append_history(1, path))
		write_history(path);
}

static void offer(void *context, const char *word)
{
	HC_AUTO_TEXT escaped = {0};

	hc_escape(word, &escaped);
	if (hc_starts_with(hc_text_get(&escaped), context))
		hc_names_add(&offered, hc_text_get(&escaped));
}

static char *next_offer(const char *typed, int calls)
{
	(void)typed;
	return (size_t)calls < offered.list.count ? hc_strdup(offered.list.items[calls]) : NULL;
}

static char **complete(const char *typed, int start, int end)
{
	HC_FREE char *before = hc_strndup(rl_line_buffer, start);
	HC_FREE_VEC hc_strs words = {0};
	struct hc_names storage = {0};
	const struct hc_command *command = NULL;

	(void)end;
	hc_error_destroy(hc_split_words(before, &storage, &words));
	hc_complete(current, (struct hc_args){words.items, words.count}, typed, offer,
		    (void *)typed);
	if (words.count)
		hc_error_destroy(hc_command_find(words.items[0], &command));
	// Where nothing is on offer, readline completes file names.
	rl_attempted_completion_over = !command || !strstr(command->usage, "FILE");
	char **matches = rl_completion_matches(typed, next_offer);
	hc_names_deinit(&offered);
	hc_names_deinit(&storage);
	return matches;
}

static void on_interrupt(int number)
{
	(void)number;
	hc_set_cancelled(true);
}

static int drop_line_if_interrupted(void)
{
	if (!hc_cancelled())
		return 0;
	hc_set_cancelled(false);
	rl_replace_line("", true);
	rl_crlf();
	rl_on_new_line();
	rl_redisplay();
	return 0;
}

// A line that ends with a backslash goes on in the next.
static char *read_command(void)
{
	char *line = readline("heapcore> ");

	while (line && hc_ends_with(line, "\\")) {
		HC_FREE char *start = line;
		HC_FREE char *more = readline("> ");
		line = hc_format("%.*s %s", (int)strlen(start) - 1, start, more ? more : "");
	}
	return line;
}

static void run_line(struct hc_session *session, const char *line)
{
	hc_set_cancelled(false);
	hc_pager_begin(session->out);
	hc_session_run(session, line);
	hc_pager_end(session->out);
	hc_set_cancelled(false);
}

// False where the core cannot be read at all.
static bool greet(struct hc_session *session)
{
	hc_status_show();
	struct hc_error *error = hc_session_prepare(session);
	hc_status_hide();
	if (error)
		hc_session_fail(session, error);
	else if (!session->settings->quiet && !session->settings->json && isatty(STDOUT_FILENO))
		run_line(session, "overview /brief");
	hc_set_cancelled(false);
	return session->analysis;
}

void hc_prompt_run(struct hc_session *session)
{
	static char separators[] = " \t";

	current = session;
	session->is_interactive = true;
	sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, NULL);
	if (!greet(session))
		return;

	HC_FREE char *history = history_path();
	rl_readline_name = "heapcore";
	rl_outstream = isatty(STDOUT_FILENO) ? stdout : stderr;
	rl_attempted_completion_function = complete;
	rl_completer_word_break_characters = separators;
	rl_signal_event_hook = drop_line_if_interrupted;
	if (history) {
		history_truncate_file(history, HISTORY_LINES);
		read_history(history);
	}
	while (!session->has_quit && !session->out->error) {
		HC_FREE char *line = read_command();
		if (!line) {
			fputc('\n', rl_outstream);
			break;
		}
		remember(line, history);
		run_line(session, line);
	}
	// A typo has had its message, and is no reason to fail the whole sitting.
	session->status = hc_analysis_is_reliable(session->analysis) ? HC_ANSWERED : HC_CANNOT_TELL;
	clear_history();
}
