// prepare.h: fills a module's weights, by compiling and running the function that prepares them.
#ifndef FR_COMPILER_PREPARE_H
#define FR_COMPILER_PREPARE_H

#include "plan/plan.h"

#include <ferrule/runtime.h>

// Generates a plan's code and makes a module of it, with room for the weights at `*weights`.
fr_status fr_build_module(fr_plan *plan, const fr_machine *machine, size_t weight_bytes,
                          fr_module **module, void **weights, fr_report *report);

fr_status fr_prepare_weights(const fr_program *program, const bool *is_stored,
                             const fr_weights *weights, const fr_machine *target, void *memory,
                             fr_report *report);

#endif
