// pipeline.h: compiles a program other than the model's own, and keeps its plan.
#ifndef FR_COMPILER_PIPELINE_H
#define FR_COMPILER_PIPELINE_H

#include "compiler/model.h"
#include "plan/plan.h"

typedef struct {
  const fr_program *program; // as the passes left it
  fr_plan plan;
  fr_module *module; // the model's arena owns it
} fr_compiled;

// For the model's first target, and never through the cache. A program that `is_lowered` has been
// through the passes already.
fr_status fr_compile_program(fr_model *model, fr_program *program, bool is_lowered,
                             fr_compiled *compiled, fr_report *report);

#endif
