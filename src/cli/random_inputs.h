// random_inputs.h: inputs for a call that was given none.
#ifndef FR_CLI_RANDOM_INPUTS_H
#define FR_CLI_RANDOM_INPUTS_H

#include "cli/call.h"

// The same on every run: floats from -1 to 1, and integers 0 or 1, which suit both indices and
// masks. Dynamic sizes come from --size.
fr_status cli_make_random_inputs(cli_call *call);

// Refuses a --size that names no dynamic size of an input, as the compiler does for a model.
fr_status cli_check_sizes_are_used(const cli_call *call);

#endif
