// arguments.h: turns the words of a command line, and flag files, into a request.
#ifndef FR_CLI_ARGUMENTS_H
#define FR_CLI_ARGUMENTS_H

#include "cli/command.h"

// Reads a command's name, then its flags and operands. `count` is at least 1.
fr_status cli_parse(cli_request *request, int count, const char *const *words);

// Adds the flags in a file to a request that has its command.
fr_status cli_read_flag_file(cli_request *request, const char *path);

// `path` as seen from the request's folder.
const char *cli_resolve(const cli_request *request, const char *path);

// Such as "--input" or "-o".
const char *cli_flag_spelling(fr_arena *arena, const cli_flag *flag);
// Such as "ferrule run MODEL|MODULE [flags]".
const char *cli_usage(fr_arena *arena, const cli_command *command);
const char *cli_join(fr_arena *arena, cli_list *list, const char *separator);

#endif
