#include <heapcore/commands/table.h>

#define COMMAND(name) extern const struct hc_command hc_command_##name;
#include "commands.inc"
#undef COMMAND

static const struct hc_command *const commands[] = {
#define COMMAND(name) &hc_command_##name,
#include "commands.inc" // NOLINT(readability-duplicate-include)
#undef COMMAND
};

void hc_commands_install(void)
{
	hc_commands_set(commands, HC_LENGTH(commands));
}
