// tensors.h: the tensors that --input and --expected_output describe, as iree-run-module has them.
#ifndef FR_CLI_TENSORS_H
#define FR_CLI_TENSORS_H

#include "cli/command.h"

#include <ferrule/runtime.h>

typedef FR_VEC(fr_tensor) cli_tensors;

// Reads every value of CLI_INPUT or CLI_EXPECTED_OUTPUT. The function's signature gives an integer
// its sign and a bare number its type. "(ignored)" is a tensor with no dtype. Files are mapped.
fr_status cli_read_tensors(cli_request *request, cli_flag_id flag, const fr_module *module,
                           size_t function, cli_tensors *tensors);

#endif
