// iree_flags.h: lets an iree-compile command line stand as it is.
#ifndef FR_CLI_IREE_FLAGS_H
#define FR_CLI_IREE_FLAGS_H

#include "cli/command.h"

// Keeps the flag in `word` for cli_apply_iree_flags, or returns false if it is not iree-compile's.
// If it takes `*following` as its value, it sets that to NULL.
bool cli_take_iree_flag(cli_request *request, const char *word, const char **following);

// Sets --target from the flags that were kept, unless it was given, and notes those left over.
fr_status cli_apply_iree_flags(cli_request *request);

#endif
