// help.h: the text of --help, made from the table of commands.
#ifndef FR_CLI_HELP_H
#define FR_CLI_HELP_H

#include "cli/command.h"

const char *cli_overview(fr_arena *arena);
const char *cli_command_help(fr_arena *arena, const cli_command *command);

#endif
