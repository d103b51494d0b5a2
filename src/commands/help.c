// help, which reads the tables of commands, sets and switches.
#include "commands/query.h"

#include <heapcore/naming/naming.h>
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
	hc_out_line(out, "More: help COMMAND, help sets, help types, help switches");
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

static void write_types(struct hc_out *out)
{
	const struct hc_pattern *pattern;

	write_indented(
		out,
		"After a set, and in switches, a type is one of:\n"
		"  shop::Page     a name as 'summarize' shows it; a class includes its subclasses\n"
		"  55d90dacc2a0   the value of the first word, such as a vtable's address\n"
		"  -              no signature: it does not start with a constant's address\n"
		"  ?              no class, pattern or declared type is known\n"
		"or the pattern of a block of libstdc++:\n",
		0);
	for (size_t i = 0; (pattern = hc_pattern_at(i)); i++) {
		size_t first = 0;
		while (strcmp(hc_pattern_at(first)->name, pattern->name) != 0)
			first++;
		if (first == i)
			hc_out_line(out, "  %-26s %s", pattern->name, pattern->container);
	}
}

static void write_extend(struct hc_out *out)
{
	write_indented(
		out,
		"/extend [STATE or TYPE][@OFFSET] ARROW [TYPE][@OFFSET] [=>STATE], without blanks\n"
		"  Adds the neighbours of members that fit the left side, depth first.\n"
		"  ->  those that it points into\n"
		"  ~>  the same, if leaked\n"
		"  <-  those that point into it\n"
		"  An offset is where the pointer lies, or where it points. Only rules that start\n"
		"  with a state apply to what was reached in that state.\n"
		"Examples:\n"
		"  summarize unreferenced /extend ~>\n"
		"  show used Foo /extend Foo@28->%VectorBody\n"
		"  list allocation 55d90dacc2a0 /extend <-=>One /extend One<-=>Two\n",
		0);
}

static const struct topic {
	const char *name;
	void (*write)(struct hc_out *out);
} topics[] = {{"sets", write_sets},
	      {"types", write_types},
	      {"switches", write_switches},
	      {"extend", write_extend}};

static const char *topic_at(size_t index)
{
	return index < HC_LENGTH(topics) ? topics[index].name : NULL;
}

// For "help count used".
static void write_set(struct hc_out *out, const char *name)
{
	const struct hc_set_kind *kind;

	for (size_t i = 0; (kind = hc_set_kind_at(i)); i++)
		if (!strcmp(kind->name, name))
			hc_out_line(out, "The set '%s%s%s': %s.", name, *kind->arguments ? " " : "",
				    kind->arguments, kind->summary);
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
		hc_out_line(out, "More: help sets, help types, help switches");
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
	void (*write)(struct hc_out *) = args.count ? NULL : write_commands;
	const struct hc_command *command = NULL;

	for (size_t i = 0; i < HC_LENGTH(topics) && !write; i++)
		if (!strcmp(args.items[0], topics[i].name))
			write = topics[i].write;
	struct hc_error *error = write ? NULL : hc_command_find(args.items[0], &command);
	if (error)
		return error;
	if (session->settings->json) {
		write_json(session->out);
	} else if (write) {
		write(session->out);
	} else {
		write_command(session->out, command);
		if (args.count > 1)
			write_set(session->out, args.items[1]);
	}
	return NULL;
}

const struct hc_command hc_command_help = {
	.name = "help",
	.usage = "[COMMAND | sets | types | switches | extend]",
	.summary = "List the commands, or explain one",
	.examples = "help explain\nhelp sets\n",
	.group = HC_GROUP_SESSION,
	.needs_no_core = true,
	.run = run_help,
	.topic_at = topic_at,
};
