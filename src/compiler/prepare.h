// prepare.h: fills a module's weights, by compiling and running the function that prepares them.
#ifndef FR_COMPILER_PREPARE_H
#define FR_COMPILER_PREPARE_H

#include "plan/plan.h"

#include <ferrule/runtime.h>

// Generates a plan's code and makes a module of it, with room for the weights at `*weights`.
fr_status fr_build_module(fr_plan *plan, const fr_machine *machine, size_t weight_bytes,
                          fr_module **module, void **weights, fr_report *report);

// What a planned program's weights are made from.
typedef struct {
  const fr_program *program;
  const bool *is_stored;
  const fr_weights *weights;
  const fr_machine *target;
} fr_weight_recipe;

// Fills zeroed memory, which `is_file` if it maps one. No weight is outside.
fr_status fr_prepare_weights(const fr_weight_recipe *recipe, void *memory, bool is_file,
                             fr_report *report);

// As fr_build_module, for a program with outside weights: the module prepares them when it has
// them.
fr_status fr_build_unprepared_module(fr_plan *plan, const fr_weight_recipe *recipe,
                                     fr_module **module, fr_report *report);

#endif
