#include "cli/options.h"

#include <heapcore/core/container.h>
#include <heapcore/output/table.h>
#include <heapcore/util/times.h>
#include <heapcore/util/work.h>

#include <limits.h>

enum kind {
	FLAG,
	TEXT,
	LIST,
	NUMBER,
	DURATION,
	LINE,
	SCRIPT
};

#define DEFAULT_LONGEST_PAUSE 10.0 // seconds

#define AT(field) offsetof(struct hc_options, field)

static const struct option {
	const char *name, *value;
	enum kind kind;
	size_t offset;
	const char *summary;
} known[] = {
	{"-c", "COMMAND", LINE, 0, "run a command; may be repeated"},
	{"-f", "SCRIPT", SCRIPT, 0, "run the commands in a file"},
	{"--json", NULL, FLAG, AT(settings.json), "answer in JSON, one object a line"},
	{"--output", "FILE", TEXT, AT(output), "write answers to a file"},
	{"--with-contents", NULL, FLAG, AT(settings.with_contents),
	 "let the process's data into reports and JUnit files"},
	{"--exe", "FILE", TEXT, AT(settings.binaries.executable), "the program's executable"},
	{"--sysroot", "DIR", TEXT, AT(settings.binaries.sysroot),
	 "where the process's file system is"},
	{"--debug-dir", "DIR", LIST, AT(settings.binaries.debug_folders),
	 "where separate debug files are; may be repeated"},
	{"--no-binaries", NULL, FLAG, AT(settings.binaries.none),
	 "read the core and no other file"},
	{"--debuginfod", NULL, FLAG, AT(settings.binaries.debuginfod),
	 "allow look-ups at DEBUGINFOD_URLS"},
	{"--suppress", "FILE", LIST, AT(settings.suppressions),
	 "check: leaks to accept; may be repeated"},
	{"--baseline", "FILE", TEXT, AT(settings.baseline),
	 "check: fail only on what is new since this snapshot"},
	{"--max-leaked", "SIZE", NUMBER, AT(settings.max_leaked),
	 "check: accept this many leaked bytes"},
	{"--max-growth", "SIZE", NUMBER, AT(settings.max_growth),
	 "check: fail on more growth since the baseline"},
	{"--strict", NULL, FLAG, AT(settings.strict), "check: fail on doubtful allocations too"},
	{"--junit", "FILE", TEXT, AT(settings.junit), "check: write a JUnit report"},
	{"--pid", "PID", NUMBER, AT(pid), "analyze a running process"},
	{"--every", "TIME", DURATION, AT(every),
	 "--pid: take a snapshot this often, to see growth"},
	{"--times", "N", NUMBER, AT(times), "--every: stop after this many; by default, at Ctrl-C"},
	{"--run", NULL, FLAG, AT(wants_run),
	 "run the program after '--', and analyze it as it ends"},
	{"--children", NULL, FLAG, AT(children), "--run: analyze its child processes too"},
	{"--record", NULL, FLAG, AT(record), "--run, --pid: note where each block is allocated"},
	{"--for", "TIME", DURATION, AT(record_for),
	 "--record --pid: for this long; by default, until Ctrl-C"},
	{"--keep-environment", NULL, FLAG, AT(keeps_environment),
	 "--run: set no G_SLICE, RUBY_FREE_AT_EXIT, PYTHONMALLOC"},
	{"--max-pause", "TIME", DURATION, AT(longest_pause),
	 "--pid, --children: give up after this pause; default 10s"},
	{"--save-core", "FILE", TEXT, AT(save_core), "--pid, --run: keep the core"},
	{"--threads", "N", NUMBER, AT(threads), "use this many; by default, all processors"},
	{"--color", "WHEN", TEXT, AT(color), "auto, always or never"},
	{"--quiet", NULL, FLAG, AT(settings.quiet), "no progress, banner or notes"},
	{"--help", NULL, FLAG, AT(wants_help), "print this"},
	{"--version", NULL, FLAG, AT(wants_version), "print the version"},
};

static struct hc_error *apply(const struct option *option, const char *value,
			      struct hc_options *options)
{
	void *field = (char *)options + option->offset;

	switch (option->kind) {
	case FLAG:
		*(bool *)field = true;
		break;
	case TEXT:
		*(const char **)field = value;
		break;
	case LIST:
		HC_PUSH((hc_strs *)field, value);
		break;
	case NUMBER:
		if (strcmp(option->value, "SIZE") ? !hc_parse_number(value, 10, field)
						  : !hc_parse_size(value, field))
			return hc_error_new("%s takes a decimal number%s, not '%s'", option->name,
					    strcmp(option->value, "SIZE")
						    ? ""
						    : " of bytes, such as 4096, 4K or 1.5MB",
					    value);
		if (field == &options->pid && (!options->pid || options->pid > INT_MAX))
			return hc_error_new("%s is no process id; 'pidof PROGRAM' gives one",
					    value);
		if (field == &options->threads &&
		    (!options->threads || options->threads > HC_MAX_THREADS))
			return hc_error_new("--threads takes a number from 1 to %d",
					    HC_MAX_THREADS);
		if (field == &options->times && options->times < 2)
			return hc_error_new(
				"--times takes 2 or more, since growth takes two snapshots");
		options->settings.has_max_growth |= field == &options->settings.max_growth;
		break;
	case DURATION:
		if (!hc_parse_duration(value, field))
			return hc_error_new("%s takes a time above zero, such as 30, 2.5s, 200ms "
					    "or 5m, not '%s'",
					    option->name, value);
		break;
	case LINE:
	case SCRIPT:
		HC_PUSH(&options->requests, {NULL, value, option->kind == SCRIPT});
		break;
	}
	return NULL;
}

static struct hc_error *refuse_unknown(const char *name)
{
	struct hc_suggester suggester = {.typed = name};
	struct hc_names spelled = {0};
	const struct hc_command *command;
	HC_AUTO_TEXT advice = {0};

	for (size_t i = 0; i < HC_LENGTH(known); i++)
		if (known[i].name[1] == '-')
			hc_suggester_offer(&suggester, known[i].name);
	for (size_t i = 0; (command = hc_command_at(i)); i++) {
		HC_FREE char *option = hc_format("--%s", command->name);
		if (command->option)
			hc_suggester_offer(&suggester, hc_names_intern(&spelled, option));
	}
	hc_suggester_write(&suggester, "; 'heapcore --help' lists them", &advice);
	hc_names_deinit(&spelled);
	return hc_error_new("unknown option '%s'%s", name, advice.chars);
}

// Takes the option at `**next`, and its value: after '=', or the next argument.
static struct hc_error *parse_option(char ***next, struct hc_options *options)
{
	const char *word = !strcmp(**next, "-h") ? "--help" : **next;
	HC_FREE char *name = hc_strndup(word, word[1] == '-' ? strcspn(word, "=") : strlen(word));
	const char *value = word[strlen(name)] ? word + strlen(name) + 1 : NULL, *needed = NULL;
	const struct option *option = known;
	const struct hc_command *command = NULL;

	while (option < known + HC_LENGTH(known) && strcmp(option->name, name) != 0)
		option++;
	if (option < known + HC_LENGTH(known)) {
		needed = option->value;
	} else {
		if (name[1] == '-')
			hc_error_destroy(hc_command_find(name + 2, &command));
		if (!command || !command->option)
			return refuse_unknown(name);
		needed = command->option == HC_QUERY_OPTION  ? "SET"
			 : command->option == HC_FILE_OPTION ? "FILE"
							     : NULL;
	}
	if (value && !needed)
		return hc_error_new("%s takes no value", name);
	if (needed && !value && (!(*next)[1] || hc_starts_with((*next)[1], "--")))
		return hc_error_new("%s needs a value; write '%s %s'", name, name, needed);
	value = needed && !value ? *++*next : value;
	if (!command)
		return apply(option, value, options);
	HC_PUSH(&options->requests, {command, value, false});
	return NULL;
}

bool hc_options_take_earlier(const struct hc_options *options)
{
	HC_EACH(request, &options->requests)
		if (request->command && request->command->takes_earlier)
			return true;
	return false;
}

static struct hc_error *check_watch(const struct hc_options *options)
{
	bool uses_series = !options->requests.count;

	if (options->every <= 0)
		return options->times
			       ? hc_error_new(
					 "--times needs an interval; add one, as in '--every 30s'")
			       : NULL;
	if (!options->pid)
		return hc_error_new("--every watches a running process; add '--pid PID'");
	HC_EACH(request, &options->requests)
		uses_series |= !request->command || request->command->uses_series;
	return uses_series ? NULL
			   : hc_error_new("--every goes with --diff, --report, --check or "
					  "--browse; add one of them");
}

// After --run, a word that is no option begins the program, unless it is a file to compare with.
static bool begins_program(const struct hc_options *options, const char *word)
{
	return options->wants_run &&
	       !(hc_options_take_earlier(options) &&
		 (hc_is_snapshot_file(word) || hc_sniff_file(word) == HC_FILE_CORE));
}

static struct hc_error *check_consistency(const struct hc_options *options)
{
	const struct hc_settings *settings = &options->settings;
	const char *color = options->color;
	bool is_live = options->pid || options->wants_run;

	if (color && strcmp(color, "auto") != 0 && strcmp(color, "always") != 0 &&
	    strcmp(color, "never") != 0)
		return hc_error_new("--color takes auto, always or never, not '%s'", color);
	if (options->wants_run && !(options->program && options->program[0]))
		return hc_error_new("--run needs a program; write 'heapcore --check --run -- "
				    "PROGRAM ARGUMENTS'");
	if ((options->pid && options->wants_run) ||
	    (is_live && options->cores.count && !hc_options_take_earlier(options)))
		return hc_error_new("give only one of a core, --pid and --run");
	if (options->children && !options->wants_run)
		return hc_error_new("--children goes with --run; add '--run -- PROGRAM'");
	if (options->record_for > 0 && !(options->record && options->pid))
		return hc_error_new("--for says how long to record a running process; write "
				    "'--record --pid PID --for 60s'");
	if (options->record && !is_live)
		return hc_error_new("--record goes with --run or --pid; add '--run -- PROGRAM' or "
				    "'--pid PID'");
	if (options->record && options->every > 0)
		return hc_error_new(
			"--record and --every do not go together; watch first, and then "
			"record with --for");
	if (options->keeps_environment && !options->wants_run)
		return hc_error_new("--keep-environment goes with --run; add '--run -- PROGRAM'");
	if (options->longest_pause && !is_live)
		return hc_error_new("--max-pause goes with --pid or --run; add one of them");
	if (options->save_core && !is_live)
		return hc_error_new("--save-core goes with --pid or --run; add one of them");
	if (settings->has_max_growth && !settings->baseline && options->every <= 0)
		return hc_error_new("--max-growth needs something to compare with; add '--baseline "
				    "SNAPSHOT', or --every to --pid");
	if (settings->binaries.none &&
	    (settings->binaries.executable || settings->binaries.sysroot ||
	     settings->binaries.debug_folders.count || settings->binaries.debuginfod))
		return hc_error_new("--no-binaries rules out --exe, --sysroot, --debug-dir and "
				    "--debuginfod; drop one side");
	return check_watch(options);
}

static void list_inputs(struct hc_options *options)
{
	struct hc_settings *settings = &options->settings;

	HC_EACH(core, &options->cores)
		HC_PUSH(&settings->inputs, strcmp(*core, "-") ? *core : "/dev/stdin");
	HC_EACH(request, &options->requests)
		if (request->is_script)
			HC_PUSH(&settings->inputs, request->text);
	HC_EACH(path, &settings->suppressions)
		HC_PUSH(&settings->inputs, *path);
	if (settings->baseline)
		HC_PUSH(&settings->inputs, settings->baseline);
}

struct hc_error *hc_options_parse(int argc, char **argv, struct hc_options *options)
{
	bool options_ended = false;

	for (char **next = argv + 1; next < argv + argc; next++) {
		bool is_option = !options_ended && (*next)[0] == '-' && (*next)[1];
		if (is_option && !strcmp(*next, "--")) {
			options_ended = true;
		} else if (is_option) {
			struct hc_error *error = parse_option(&next, options);
			if (error)
				return error;
		} else if (options_ended ? options->wants_run : begins_program(options, *next)) {
			options->program = next;
			break;
		} else {
			HC_PUSH(&options->cores, *next);
		}
	}
	list_inputs(options);
	struct hc_error *error =
		options->wants_help || options->wants_version ? NULL : check_consistency(options);
	if (!options->longest_pause)
		options->longest_pause = DEFAULT_LONGEST_PAUSE;
	return error;
}

void hc_options_deinit(struct hc_options *options)
{
	free(options->requests.items);
	free(options->cores.items);
	free(options->guessed_core);
	free(options->settings.inputs.items);
	free(options->settings.suppressions.items);
	free(options->settings.binaries.debug_folders.items);
}

void hc_options_write_help(struct hc_out *out)
{
	const struct hc_command *command;

	hc_out_literal(
		out,
		"heapcore: find leaks, growth and corruption in the heap of a Linux core dump\n\n"
		"Usage:\n"
		"  heapcore CORE                      an overview, then a prompt\n"
		"  heapcore --leaks CORE              one command, then exit\n"
		"  heapcore --diff CORE CORE...       what grew; oldest first\n"
		"  heapcore --diff --pid PID --every 30s --times 5\n"
		"                                     the same, of a running process\n"
		"  heapcore --pid PID                 a running process in place of a core\n"
		"  heapcore --check --run -- PROGRAM  fail a build on a leak\n\n"
		"Commands as options:\n");
	for (size_t i = 0; (command = hc_command_at(i)); i++) {
		const char *value = command->option == HC_QUERY_OPTION	? "SET"
				    : command->option == HC_FILE_OPTION ? "FILE"
									: "";
		HC_FREE char *usage = hc_format("--%s %s", command->name, value);
		if (command->option)
			hc_out_line(out, "  %-18s %s", usage, command->summary);
	}
	hc_out_literal(out, "\nOptions:\n");
	for (const struct option *option = known; option < known + HC_LENGTH(known); option++) {
		HC_FREE char *usage =
			hc_format("%s %s", option->name, option->value ? option->value : "");
		hc_out_line(out, "  %-18s %s", usage, option->summary);
	}
	hc_out_literal(
		out, "\nExit status: 0 answered or clean, 1 check failed, 2 error, 3 cannot tell.\n"
		     "'heapcore -c help' lists all commands.\n");
}
