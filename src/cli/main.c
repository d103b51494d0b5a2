#include "cli/batch.h"
#include "cli/pager.h"

#include <heapcore/commands/table.h>
#include <heapcore/output/status.h>
#include <heapcore/util/work.h>

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static void die_of_no_memory(void)
{
	static const char message[] =
		"heapcore: out of memory; free some or raise the limit, or ask for less: "
		"'count leaked' needs about a 30th of the core's size\n";
	static bool is_dying;

	while (__atomic_test_and_set(&is_dying, __ATOMIC_SEQ_CST))
		pause();
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(HC_ERROR);
}

static void do_nothing(int number)
{
	(void)number;
}

// Turns a closed pipe or a file size limit into a failed write. Unlike SIG_IGN, a handler is not
// passed on to the program under --run.
static void survive(int number)
{
	struct sigaction before;

	if (!sigaction(number, NULL, &before) && before.sa_handler != SIG_IGN)
		sigaction(number, &(struct sigaction){.sa_handler = do_nothing}, NULL);
}

static bool is_capable_terminal(FILE *file)
{
	const char *terminal = getenv("TERM");

	return isatty(fileno(file)) && !(terminal && !strcmp(terminal, "dumb"));
}

static struct hc_error *open_output(const struct hc_options *options, struct hc_out *out)
{
	const char *no_color = getenv("NO_COLOR"),
		   *color = options->color ? options->color : "auto";
	struct hc_error *error =
		options->output ? hc_check_output_path(&options->settings, options->output) : NULL;

	if (error)
		return error;
	FILE *file = options->output ? fopen(options->output, "we") : stdout;
	if (!file)
		return hc_error_errno("cannot write %s", options->output);
	out->file = file;
	out->columns = hc_terminal_columns(file);
	out->has_color =
		!options->settings.json &&
		(!strcmp(color, "always") ||
		 (!strcmp(color, "auto") && is_capable_terminal(file) && !(no_color && *no_color)));
	return NULL;
}

static enum hc_status run(struct hc_options *options, struct hc_out *out)
{
	if (options->wants_help) {
		hc_options_write_help(out);
		return HC_ANSWERED;
	}
	if (options->wants_version) {
		hc_out_line(out, "heapcore %s", HC_VERSION);
		return HC_ANSWERED;
	}
	hc_set_threads(options->threads);
	if (!options->settings.quiet && is_capable_terminal(stderr))
		hc_status_allow_progress();
	return hc_run_all(options, out);
}

int main(int argc, char **argv)
{
	static struct hc_out out;
	struct hc_options options = {0};
	enum hc_status status = HC_ERROR;

	hc_commands_install();
	hc_alloc_on_failure(die_of_no_memory);
	survive(SIGPIPE);
	survive(SIGXFSZ);
	HC_AUTO(hc_error) *error = hc_options_parse(argc, argv, &options);
	if (!error)
		error = open_output(&options, &out);
	if (!error) {
		status = run(&options, &out);
		hc_out_flush(&out);
	}
	// A reader that has seen enough, such as `head`, is no failure.
	if (!error && out.error && out.error != EPIPE)
		error = hc_error_new("cannot write the answer: %s", strerror(out.error));
	if (error)
		hc_status_say(NULL, "%s", error->message);
	hc_options_deinit(&options);
	return (int)(error ? HC_ERROR : status);
}
