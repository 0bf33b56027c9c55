// compile.c: the compile and check commands.
#include "cli/open.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "tensorio/parameters.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static bool same_file(const char *first, const char *second) {
  struct stat a, b;
  return stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISREG(a.st_mode) &&
         a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

fr_status cli_compile(cli_request *request) {
  const char *path = request->operands.items[0], *output = cli_value(request, CLI_OUTPUT_FILE);
  if (!output) return CLI_REFUSE(request, "say where the module goes, with -o OUT.frl");
  if (strcmp(output, "-") == 0) output = "/dev/stdout";
  if (same_file(path, output)) return CLI_REFUSE(request, "-o would replace the model, %s", path);
  FR_EACH (flag, &request->values[CLI_PARAMETERS])
    if (same_file(fr_path_in_parameter_flag(*flag), output))
      return CLI_REFUSE(request, "-o would replace the parameters, %s", output);
  cli_program *program;
  FR_TRY(cli_open(request, path, 0, &program));
  if (program->module)
    return fr_fail(request->report, FR_INVALID, program->name, "this module is already compiled");
  return cli_write_module(request, program, output);
}

fr_status cli_check(cli_request *request) {
  cli_program *program;
  FR_TRY(cli_open(request, request->operands.items[0], 0, &program));
  if (program->module) {
    FR_TRY(cli_give_parameters(request, program, !cli_value(request, CLI_PREPARED)));
    cli_show_progress("checking the weights of %s", program->name);
    FR_TRY(cli_end_progress(fr_module_verify(program->module, request->report)));
  }
  printf("%s: no errors\n", cli_plain(request->arena, program->name, SIZE_MAX));
  return FR_OK;
}
