// model.c: a model is imported as `ferrule check` does it, and then verified, printed and drawn.
// It is also cut into a rank's share, and has an input turned into state.
#include "fuzz/targets/targets.h"

#include "base/report.h"
#include "graph/text.h"
#include "import/import.h"
#include "reference/reference.h"
#include "shard/shard.h"
#include "state/state.h"

// Most models do not suit these options, so a refusal ends nothing.
static fr_status try_options(fr_program *whole, const char *name, fr_report *report) {
  fr_program *program = whole;
  fr_status status = fr_take_share(&program, (fr_share){1, 2}, name, NULL);
  if (status == FR_OK && program != whole) return fr_verify(program, report);
  const fr_function *function = whole->functions.items;
  if (status == FR_OK && whole->functions.count && function->parameter_names.count) {
    fr_state_options options = {.capacity = 8};
    fr_state_pattern first_input = {.inputs = function->parameter_names.items[0]};
    FR_PUSH(whole->arena, &options.patterns, first_input);
    status = fr_make_state(&program, &options, name, NULL);
    if (status == FR_OK) return fr_verify(program, report);
  }
  return status == FR_INTERNAL ? fr_fail(report, status, name, "an option failed") : FR_OK;
}

fr_status fuzz_read_model(const fuzz_trial *trial) {
  static const char name[] = FUZZ_FOLDER "model";
  fr_program *program = fr_program_create(trial->arena, fr_reference_fold);
  FR_TRY(fr_is_ir_text(trial->file)
             ? fr_parse_program(program, trial->file, name, trial->report)
             : fr_import(program, trial->file, name, &(fr_import_options){0}, trial->report));
  FR_TRY(fr_verify(program, trial->report));
  fuzz_require_plain(fr_program_text(program, false));
  fuzz_require_plain(fr_program_dot(program));
  return try_options(program, name, trial->report);
}
