// help.h: the text of --help, made from the table of commands.
#ifndef FR_CLI_HELP_H
#define FR_CLI_HELP_H

#include "cli/command.h"

const char *cli_overview(fr_arena *arena);
const char *cli_command_help(fr_arena *arena, const cli_command *command);

// The pieces that the manual page and the completions have too.

// What the program does, to follow its name.
const char *cli_purpose(void);
// By exit status.
cli_list cli_exit_meaning;
// Such as "--threads=N".
const char *cli_flag_form(fr_arena *arena, const cli_flag *flag);
// The values to offer for a flag, or NULL.
static inline cli_list *cli_flag_values(const cli_flag *flag) {
  return flag->choice ? flag->choice : flag->suggestion;
}

#endif
