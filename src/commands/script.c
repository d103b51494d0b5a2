// Commands from a file.
#include <heapcore/commands/command.h>

#include <heapcore/util/lines.h>

void hc_session_run_script(struct hc_session *session, FILE *file, const char *name)
{
	struct hc_lines lines = {.file = file};

	while (!session->has_quit && hc_out_is_open(session->out)) {
		const char *line;
		struct hc_error *error = hc_lines_next(&lines, &line);
		if (error)
			hc_session_fail(session, hc_error_wrap(error, "%s", name));
		if (error || !line)
			break;
		hc_session_run(session, line);
	}
	hc_lines_deinit(&lines);
}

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
