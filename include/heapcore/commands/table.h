// The commands that heapcore has. The build lists each `hc_command_NAME` of src/commands.
#pragma once

#include <heapcore/shell/command.h>

// Hands them to the shell. To be called once, before any command is looked up.
void hc_commands_install(void);
