// model.c: a model is imported as `ferrule check` does it, and then verified, printed and drawn.
#include "fuzz/targets/targets.h"

#include "base/report.h"
#include "graph/text.h"
#include "import/import.h"
#include "reference/reference.h"

fr_status fuzz_read_model(const fuzz_trial *trial) {
  static const char name[] = "fuzz/external/model"; // weights.bin is beside it
  fr_program *program = fr_program_create(trial->arena, fr_reference_fold);
  FR_TRY(fr_is_ir_text(trial->file)
             ? fr_parse_program(program, trial->file, name, trial->report)
             : fr_import(program, trial->file, name, &(fr_import_options){0}, trial->report));
  FR_TRY(fr_verify(program, trial->report));
  fuzz_require_plain(fr_program_text(program, false));
  fuzz_require_plain(fr_program_dot(program));
  return FR_OK;
}
