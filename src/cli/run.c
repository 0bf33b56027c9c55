// run.c: the run command.
#include "cli/call.h"
#include "cli/open.h"
#include "cli/progress.h"

#include <stdio.h>

fr_status cli_run(cli_request *request) {
  cli_program *program;
  fr_context *context;
  cli_call call;
  FR_TRY(cli_open_module(request, request->operands.items[0], 0, &program));
  FR_TRY(cli_create_context(request, program->module, &context));
  FR_TRY(cli_call_prepare(request, context, &call));
  cli_show_progress("running %s", program->name);
  FR_TRY(cli_end_progress(cli_call_run(&call)));
  FR_TRY(cli_call_deliver(&call));
  if (cli_value(request, CLI_EXPECTED_OUTPUT)) {
    if (!request->differs) printf("all results match\n");
  } else if (!cli_value(request, CLI_OUTPUT) && request->rank == 0) {
    for (size_t i = 0; i < call.signature->result_count; i++) cli_call_print_result(&call, i);
  }
  return FR_OK;
}
