// compare.h: whether a result is the expected one.
#ifndef FR_CLI_COMPARE_H
#define FR_CLI_COMPARE_H

#include "cli/command.h"

#include <ferrule/tensor.h>

// Says how `got` differs from `wanted`, or returns NULL if it does not. Floats may differ by
// atol + rtol * |wanted|, NaN matches NaN, and all else must be equal.
const char *cli_difference(const cli_request *request, const fr_tensor *got,
                           const fr_tensor *wanted);

#endif
