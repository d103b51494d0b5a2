#include "cli/batch.h"

#include "cli/live.h"
#include "cli/requests.h"

#include <heapcore/commands/check.h>
#include <heapcore/core/container.h>
#include <heapcore/output/status.h>

#include <dirent.h>
#include <sys/stat.h>

static bool is_newer(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static char *find_newest_core(void)
{
	DIR *folder = opendir(".");
	struct timespec newest = {0};
	struct stat status;
	char *found = NULL;

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		const char *name = entry->d_name;
		if ((strcmp(name, "core") != 0 && !hc_starts_with(name, "core.")) ||
		    stat(name, &status) || (found && !is_newer(status.st_mtim, newest)) ||
		    hc_sniff_file(name) != HC_FILE_CORE)
			continue;
		free(found);
		found = hc_strdup(name);
		newest = status.st_mtim;
	}
	if (folder)
		closedir(folder);
	return found;
}

// A gate or a report on the wrong core would pass for the right one, so only the set verbs guess.
static struct hc_error *guess_core(struct hc_options *options)
{
	bool may_guess = options->requests.count, needs_core = !options->requests.count;

	HC_EACH(request, &options->requests) {
		may_guess &= request->command && request->command->option == HC_QUERY_OPTION;
		needs_core |= request->command || request->is_script ||
			      !hc_starts_with(request->text, "help");
	}
	if (!needs_core) {
		HC_PUSH(&options->cores, "");
		return NULL;
	}
	if (may_guess)
		options->guessed_core = find_newest_core();
	if (!options->guessed_core)
		return hc_error_new(
			"no core is named%s; write 'heapcore CORE', or see 'heapcore --help'",
			may_guess ? ", and none here is called core or core.*" : "");
	hc_status_say(NULL, "reading %s, the newest core here", options->guessed_core);
	HC_PUSH(&options->cores, options->guessed_core);
	return NULL;
}

static void run_on_cores(struct hc_options *options, struct hc_session *whole)
{
	struct hc_error *error = options->cores.count ? NULL : guess_core(options);
	struct hc_session each = *whole;
	size_t first = 0;

	if (error) {
		hc_session_fail(whole, error);
		return;
	}
	if (hc_options_take_earlier(options))
		first = options->cores.count - 1;
	each.names_core = first + 1 < options->cores.count;
	for (size_t i = first; i < options->cores.count && hc_out_is_open(whole->out); i++) {
		struct hc_session session = each;
		session.core_path = options->cores.items[i];
		hc_run_requests(options, &session);
		whole->status = hc_status_worse(whole->status, session.status);
		hc_session_deinit(&session);
	}
	hc_run_sum(whole);
}

enum hc_status hc_run_all(struct hc_options *options, struct hc_out *out)
{
	struct hc_session whole = {.settings = &options->settings, .out = out};
	// A fault in the policy should show before a long run, not after it.
	struct hc_error *error = hc_count_checks(options)
					 ? hc_check_open_gate(&options->settings, &whole.gate)
					 : NULL;

	if (error)
		hc_session_fail(&whole, error);
	else if (options->pid || options->wants_run)
		hc_run_on_process(options, &whole);
	else
		run_on_cores(options, &whole);
	hc_gate_destroy(whole.gate);
	hc_session_deinit(&whole);
	return whole.status;
}
