// pipeline.c: the stages from an imported program to a module.
#include "base/report.h"
#include "compiler/model.h"
#include "graph/text.h"

#include <string.h>

const char *fr_stage_name(size_t index) { return index == 0 ? "import" : NULL; }

fr_status fr_model_compile(fr_model *model, fr_module **module, fr_report *report) {
  *module = NULL;
  return fr_fail(report, FR_UNSUPPORTED, model->name, "only the reference device runs models");
}

fr_status fr_model_print(fr_model *model, const char *stage, const char *format, const char **text,
                         fr_report *report) {
  if (strcmp(stage, "import") != 0)
    return fr_fail(report, FR_INVALID, "", "there is no stage '%s'", stage);
  bool is_drawing = strcmp(format, "dot") == 0;
  *text = is_drawing ? fr_program_dot(model->program) : fr_program_text(model->program, false);
  return FR_OK;
}

void fr_set_fatal_handler(void (*handler)(const char *reason)) { (void)handler; }
