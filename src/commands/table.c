#include <heapcore/commands/command.h>

#define COMMAND(name) extern const struct hc_command hc_command_##name;
#include "commands.inc"
#undef COMMAND

static const struct hc_command *const commands[] = {
#define COMMAND(name) &hc_command_##name,
#include "commands.inc" // NOLINT(readability-duplicate-include)
#undef COMMAND
};

const struct hc_command *hc_command_at(size_t index)
{
	return index < HC_LENGTH(commands) ? commands[index] : NULL;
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
