#include <heapcore/shell/command.h>

static const struct hc_command *const *commands;
static size_t command_count;

void hc_commands_set(const struct hc_command *const *table, size_t count)
{
	commands = table;
	command_count = count;
}

const struct hc_command *hc_command_at(size_t index)
{
	return index < command_count ? commands[index] : NULL;
}

struct hc_error *hc_command_find(const char *name, const struct hc_command **out)
{
	struct hc_suggester suggester = {.typed = name};
	HC_AUTO_TEXT advice = {0};

	for (size_t i = 0; (*out = hc_command_at(i)); i++) {
		if (!strcmp((*out)->name, name))
			return NULL;
		hc_suggester_offer(&suggester, (*out)->name);
	}
	hc_suggester_write(&suggester, "; 'help' lists the commands", &advice);
	return hc_error_new("unknown command '%.80s'%s", name, advice.chars);
}
