// fault.h: what the command says when Ferrule itself is at fault, and how to go on from there.
#ifndef FR_CLI_FAULT_H
#define FR_CLI_FAULT_H

#include "cli/command.h"

// From now on a crash, like an internal error, prints the command that reduces this model.
void cli_prepare_for_faults(const cli_request *request, const char *model);
// That command, or NULL if there is none to suggest.
const char *cli_reduce_command(void);
// Says that there was a fault, and gives the command. Returns false, in silence, if there is none.
// A signal handler may call it.
bool cli_announce_fault(void);

// Such as " --target=x86-64-v3 --input=@x.npy": the given flags of a set, quoted for a shell.
const char *cli_repeat_flags(const cli_request *request, cli_flag_set flags);
const char *cli_shell_word(fr_arena *arena, const char *word);

#endif
