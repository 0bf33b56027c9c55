// no_compiler.c: what ferrule-run has in place of compiler_library.c.
#include "cli/command.h"
#include "cli/compiler_library.h"

const char cli_name[] = "ferrule-run";
const bool cli_has_compiler = false;

const cli_compiler *cli_load_compiler(fr_report *report) {
  fr_fail(report, FR_UNSUPPORTED, cli_name, "this program has no compiler");
  return NULL;
}
