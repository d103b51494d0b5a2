#include "cli/requests.h"

#include "cli/prompt.h"

#include <heapcore/commands/check.h>
#include <heapcore/util/lines.h>

#include <unistd.h>

static void run_script(struct hc_session *session, const char *path)
{
	FILE *file = stdin;
	struct hc_error *error = strcmp(path, "-") ? hc_lines_open(path, &file) : NULL;

	if (error) {
		hc_session_fail(session, error);
		return;
	}
	hc_session_run_script(session, file, path);
	if (file != stdin)
		fclose(file);
}

static void run_option(const struct hc_options *options, const struct hc_request *request,
		       struct hc_session *session)
{
	HC_FREE_VEC hc_strs words = {0};

	if (request->command->option == HC_QUERY_OPTION) {
		HC_FREE char *line = hc_format("%s %s", request->command->name, request->text);
		hc_session_run(session, line);
		return;
	}
	HC_PUSH(&words, request->command->name);
	if (request->text)
		HC_PUSH(&words, request->text);
	size_t earlier = options->cores.count - !(options->pid || options->wants_run);
	for (size_t i = 0; request->command->takes_earlier && i < earlier; i++)
		HC_PUSH(&words, options->cores.items[i]);
	hc_session_run_words(session, words.items, words.count);
}

// Without a command, there is still a file to refuse, or a warning to give.
static void open_only(struct hc_session *session)
{
	struct hc_error *error = hc_session_prepare(session);

	if (error)
		hc_session_fail(session, error);
	else if (!hc_analysis_is_reliable(session->analysis))
		session->status = hc_status_worse(session->status, HC_CANNOT_TELL);
}

static bool is_check(const struct hc_request *request)
{
	return request->command ? request->command == &hc_command_check
				: !request->is_script && !strcmp(request->text, "check");
}

size_t hc_count_checks(const struct hc_options *options)
{
	size_t count = 0;

	HC_EACH(request, &options->requests)
		count += is_check(request);
	return count;
}

static void announce(struct hc_session *session)
{
	if (session->names_core && !session->settings->json)
		hc_out_styled_line(session->out, HC_BOLD, "==> %s <==", session->core_path);
	hc_out_flush(session->out);
}

// A process of a run may have left no core. Only `check` has anything to say then.
static void run_without_core(const struct hc_options *options, struct hc_session *session)
{
	if (!hc_count_checks(options))
		hc_session_fail(session,
				hc_error_new("no core could be taken of %s: %s", session->core_path,
					     session->ending->failure->message));
	else if (!session->names_core)
		hc_session_run(session, "check");
}

static void run_each(const struct hc_options *options, struct hc_session *session)
{
	HC_EACH(request, &options->requests) {
		if (session->has_quit || !hc_out_is_open(session->out))
			break;
		if (session->names_core && is_check(request))
			continue;
		if (request->command)
			run_option(options, request, session);
		else if (request->is_script)
			run_script(session, request->text);
		else
			hc_session_run(session, request->text);
	}
}

static void run_default(struct hc_session *session)
{
	if (session->watched) {
		hc_session_run(session, "diff");
	} else if ((session->core_path && !strcmp(session->core_path, "-")) ||
		   session->names_core) {
		hc_session_run(session, "overview");
	} else if (isatty(STDIN_FILENO)) {
		hc_prompt_run(session);
	} else {
		hc_session_run_script(session, stdin, "standard input");
		if (!session->analysis && !session->status)
			open_only(session);
	}
}

void hc_run_requests(const struct hc_options *options, struct hc_session *session)
{
	size_t checks = hc_count_checks(options);

	if (!checks || checks < options->requests.count)
		announce(session);
	if (session->ending && session->ending->failure)
		run_without_core(options, session);
	else if (options->requests.count)
		run_each(options, session);
	else
		run_default(session);
	if (checks && session->names_core)
		hc_check_collect(session);
}

void hc_run_sum(struct hc_session *whole)
{
	if (whole->gate && whole->gate->verdicts.count)
		hc_session_run(whole, "check");
}
