// source, redirect, quit and exit: the commands that steer the session.
#include <heapcore/shell/command.h>

extern const struct hc_command hc_command_source;

static struct hc_error *run_source(struct hc_session *session, struct hc_args args)
{
	if (args.count != 1)
		return hc_usage_error(&hc_command_source,
				      "name one file, in quotes if it has blanks");
	return hc_session_source(session, args.items[0]);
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

extern const struct hc_command hc_command_redirect;

static struct hc_error *run_redirect(struct hc_session *session, struct hc_args args)
{
	if (args.count != 1 ||
	    (strcmp(args.items[0], "on") != 0 && strcmp(args.items[0], "off") != 0))
		return hc_usage_error(&hc_command_redirect, "say on or off");
	session->redirects = !strcmp(args.items[0], "on");
	return NULL;
}

const struct hc_command hc_command_redirect = {
	.name = "redirect",
	.usage = "on | off",
	.summary = "Write each answer to a file of its own",
	.details =
		"The file is in the current folder, and is named after the core and the command.\n"
		"'/redirectSuffix TEXT' on a command redirects that one, to CORE.TEXT.\n",
	.group = HC_GROUP_SESSION,
	.needs_no_core = true,
	.run = run_redirect,
};
