// call.h: a call as a request's flags describe it. The run, bench and test commands share this.
#ifndef FR_CLI_CALL_H
#define FR_CLI_CALL_H

#include "cli/tensors.h"

typedef struct {
  cli_request *request;
  const fr_module *module;
  fr_context *context;
  size_t function;
  const fr_function_info *signature;
  cli_tensors inputs, expected;
  fr_tensor *results; // in the context's memory
} cli_call;

// For fr_arena_defer.
void cli_release_context(void *context);
// The request's arena owns the context.
fr_status cli_create_context(cli_request *request, const fr_module *module, fr_context **context);

// Picks the function, and reads the inputs and the expected results.
fr_status cli_call_prepare(cli_request *request, fr_context *context, cli_call *call);
// Gives the context its first state, as cli_call_prepare has done once.
fr_status cli_call_reset(const cli_call *call);
fr_status cli_call_run(const cli_call *call);

// Compares the results with --expected_output, and sets the request's `differs`. If there is none,
// it sends them to --output.
fr_status cli_call_deliver(const cli_call *call);

void cli_call_print_result(const cli_call *call, size_t index);

#endif
