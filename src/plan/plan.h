// plan.h: turns a fused graph into host programs: which kernels to launch, on which memory.
#ifndef FR_PLAN_PLAN_H
#define FR_PLAN_PLAN_H

#include "kernel/kernel.h"
#include "plan/tables.h"
#include "plan/weights.h"

// A host program is a flat list of steps, in which the last five kinds nest like brackets.
// Its sizes are formulas whose symbols are kept in slots.
typedef enum {
  FR_STEP_SET,      // slot = size
  FR_STEP_MOVE,     // slot = source
  FR_STEP_READ,     // slot = the scalar of `dtype` at the address `source`
  FR_STEP_GUARD,    // unless `size` holds, fail with fault `number` and the values `shown`
  FR_STEP_RESERVE,  // slot = block `number`, large enough for `shape` and `dtype`
  FR_STEP_RESULT,   // slot = the memory of result `number`
  FR_STEP_LAUNCH,   // run `count` launches from `number` on
  FR_STEP_EXCHANGE, // with the operands from `number` on, for the op of fault `count`
  FR_STEP_IF,       // slot is not 0
  FR_STEP_ELSE,
  FR_STEP_LOOP,
  FR_STEP_WHILE, // leave the loop if slot is 0
  FR_STEP_END,   // of an if or a loop
} fr_step_kind;

typedef struct {
  fr_step_kind kind;
  uint32_t slot, number, count;
  uint32_t owner; // of new memory: a fault that names the op which first writes it
  fr_operand source;
  fr_expr size, shown[2];
  fr_dtype dtype;
  const fr_shape *shape;
} fr_step;

typedef struct {
  FR_VEC(fr_step) steps;
  fr_slots slots;
} fr_host_program;

// What a launch computes, in the terms of the graph.
typedef struct {
  const fr_group *group;
  const fr_layout *layouts; // of the leaves, and then of the result
  fr_value on_behalf;
} fr_launch_site;

// A module without its machine code.
typedef struct {
  fr_tables tables;
  FR_VEC(const fr_kernel *) kernels; // as in the tables
  FR_VEC(fr_launch_site) sites;      // as the launches in the tables
  FR_VEC(fr_host_program) programs;  // one for each function
  fr_map kernel_numbers;             // a group's key to uint32_t *
} fr_plan;

// Plans every function. Fixed values are not computed, but added to `weights`.
fr_status fr_plan_program(const fr_program *program, const bool *is_stored,
                          const fr_machine *machine, fr_plan *plan, fr_weights *weights,
                          fr_report *report);

// Plans the function that fr_preparing_function gives.
fr_status fr_plan_preparation(const fr_program *program, const fr_function *function,
                              const bool *is_stored, const fr_machine *machine, fr_plan *plan,
                              fr_report *report);

void fr_print_plan(fr_text *text, const fr_plan *plan);

#endif
