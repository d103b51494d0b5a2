// help, and completion: both read the tables of commands, sets and switches.
#include "commands/query.h"

#include <heapcore/output/table.h>

static void write_indented(struct hc_out *out, const char *lines, int indent)
{
	for (size_t length; lines && *lines; lines += length + (lines[length] != '\0')) {
		length = strcspn(lines, "\n");
		hc_out_line(out, "%*s%.*s", length ? indent : 0, "", (int)length, lines);
	}
}

static void write_commands(struct hc_out *out)
{
	static const char *const titles[] = {"Reports", "Sets and addresses", "Files", "Session"};
	const struct hc_command *command;

	for (unsigned group = 0; group < HC_LENGTH(titles); group++) {
		hc_out_styled_line(out, HC_BOLD, "%s", titles[group]);
		for (size_t i = 0; (command = hc_command_at(i)); i++)
			if (command->group == group)
				hc_out_line(out, "  %-11s %s", command->name, command->summary);
	}
	hc_out_line(out, "More: help COMMAND, help sets, help switches");
}

static void write_sets(struct hc_out *out)
{
	struct hc_table table = {.alignments = "ll", .indent = 2};
	const struct hc_set_kind *kind;

	for (size_t i = 0; (kind = hc_set_kind_at(i)); i++) {
		hc_table_cell(&table, "%s %s", kind->name, kind->arguments);
		hc_table_cell(&table, "%s", kind->summary);
	}
	hc_table_write(&table, out);
}

static void write_switches(struct hc_out *out)
{
	struct hc_table table = {.alignments = "ll", .indent = 2};
	const struct hc_switch *known;

	for (size_t i = 0; (known = hc_switch_at(i)); i++) {
		hc_table_cell(&table, "%s %s", known->name, known->value);
		hc_table_cell(&table, "%s", known->summary);
	}
	hc_table_write(&table, out);
	hc_out_line(out, "Addresses and sizes are hexadecimal; 0n100, 4K, 2M and 1G are decimal.");
}

static void write_command(struct hc_out *out, const struct hc_command *command)
{
	hc_out_styled_line(out, HC_BOLD, "%s %s", command->name, command->usage);
	hc_out_line(out, "  %s.", command->summary);
	write_indented(out, command->details, 2);
	if (command->examples)
		hc_out_line(out, "Examples:");
	write_indented(out, command->examples, 2);
	if (command->option == HC_QUERY_OPTION)
		hc_out_line(out, "More: help sets, help switches");
}

static void write_json(struct hc_out *out)
{
	const struct hc_command *command;
	const struct hc_set_kind *kind;
	const struct hc_switch *known;

	hc_json_array(out, "commands");
	for (size_t i = 0; (command = hc_command_at(i)); i++) {
		hc_json_object(out, NULL);
		hc_json_string(out, "name", command->name);
		hc_json_string(out, "usage", command->usage);
		hc_json_string(out, "summary", command->summary);
		hc_json_string(out, "details", command->details);
		hc_json_string(out, "examples", command->examples);
		hc_json_bool(out, "is_option", command->option != HC_NO_OPTION);
		hc_json_object_end(out);
	}
	hc_json_array_end(out);
	hc_json_array(out, "sets");
	for (size_t i = 0; (kind = hc_set_kind_at(i)); i++)
		hc_json_string(out, NULL, kind->name);
	hc_json_array_end(out);
	hc_json_array(out, "switches");
	for (size_t i = 0; (known = hc_switch_at(i)); i++)
		hc_json_string(out, NULL, known->name);
	hc_json_array_end(out);
}

static struct hc_error *run_help(struct hc_session *session, struct hc_args args)
{
	const char *topic = args.count ? args.items[0] : "";
	bool is_command = *topic && strcmp(topic, "sets") != 0 && strcmp(topic, "switches") != 0;
	const struct hc_command *command = NULL;
	struct hc_error *error = is_command ? hc_command_find(topic, &command) : NULL;

	if (error)
		return error;
	if (session->settings->json)
		write_json(session->out);
	else if (command)
		write_command(session->out, command);
	else
		(!*topic		  ? write_commands
		 : !strcmp(topic, "sets") ? write_sets
					  : write_switches)(session->out);
	return NULL;
}

const struct hc_command hc_command_help = {
	.name = "help",
	.usage = "[COMMAND | sets | switches]",
	.summary = "List the commands, or explain one",
	.examples = "help explain\nhelp sets\n",
	.group = HC_GROUP_SESSION,
	.needs_no_core = true,
	.run = run_help,
};

void hc_complete(struct hc_session *session, struct hc_args before,
		 void (*offer)(void *context, const char *word), void *context)
{
	const struct hc_command *command = NULL;
	const struct hc_set_kind *kind;
	const struct hc_switch *known;

	(void)session;
	if (before.count)
		hc_error_destroy(hc_command_find(before.items[0], &command));
	if (command == &hc_command_help && before.count == 1) {
		offer(context, "sets");
		offer(context, "switches");
	}
	if (!before.count || (command == &hc_command_help && before.count == 1)) {
		for (size_t i = 0; (command = hc_command_at(i)); i++)
			offer(context, command->name);
	} else if (command && strstr(command->usage, "SET") && before.count == 1) {
		for (size_t i = 0; (kind = hc_set_kind_at(i)); i++)
			offer(context, kind->name);
	} else if (command && strstr(command->usage, "SET") && HC_LAST(&before)[0] != '/') {
		for (size_t i = 0; (known = hc_switch_at(i)); i++)
			offer(context, known->name);
	}
}
