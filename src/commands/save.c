#include <heapcore/shell/command.h>

extern const struct hc_command hc_command_save;

static struct hc_error *run_save(struct hc_session *session, struct hc_args args)
{
	if (args.count != 1)
		return hc_usage_error(&hc_command_save, "name one file");
	struct hc_error *error = hc_check_output_path(session->settings, args.items[0]);
	if (error)
		return error;
	HC_AUTO(hc_snapshot) *snapshot = hc_snapshot_take(session->analysis, NULL);
	error = snapshot ? hc_snapshot_save(snapshot, args.items[0]) : hc_error_cancelled();
	if (!error && session->settings->json)
		hc_json_string(session->out, "file", args.items[0]);
	else if (!error && !session->settings->quiet)
		hc_out_line(session->out, "Saved %s, for diff or --baseline.", args.items[0]);
	return error;
}

const struct hc_command hc_command_save = {
	.name = "save",
	.usage = "FILE",
	.summary = "Write a small snapshot to compare with later",
	.details = "It has counts by size, type, owner and call site, and none of the process's "
		   "data.\n",
	.examples = "save before.json\n",
	.group = HC_GROUP_FILES,
	.option = HC_FILE_OPTION,
	.run = run_save,
};
