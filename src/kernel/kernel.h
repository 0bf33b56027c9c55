// kernel.h: turns a stored value, with all that is fused into it, into a checked kernel.
#ifndef FR_KERNEL_KERNEL_H
#define FR_KERNEL_KERNEL_H

#include "kernel/ir.h"
#include "machine/machine.h"

// What one launch is to do.
typedef struct {
  fr_value value;
  const bool *is_stored; // by node id: the values that are read from memory and not computed here
  bool is_definition;    // `value` is computed here, even though it is stored
  // If set, the result goes into a tensor of this shape, from `start` along `axis`.
  const fr_shape *whole;
  int axis;
  fr_expr start;
} fr_job;

// The part of the graph that a job covers.
typedef struct {
  fr_job job;
  fr_values leaves;     // read from memory: the kernel's first buffers. Its last is the result.
  fr_values members;    // computed, each after its operands
  fr_values reductions; // among the members, all over the same axes of the same shape
  fr_values faults;     // the members that can fail, in the order of the kernel's fault numbers
  fr_value anchor;      // the matmul, attention, scan or scatter among the members, or NULL
  fr_map leaf_numbers;  // fr_value to int *
  fr_text key;          // equal for groups that one kernel serves
} fr_group;

fr_group *fr_collect_group(fr_arena *arena, const fr_job *job);

// The group's tuned schedule, or the simplest one. It has not been checked.
const fr_kernel *fr_schedule(fr_expr_pool *pool, const fr_machine *machine, const fr_group *group,
                             bool is_plain);
// If the checker rejects the tuned schedule, warns and gives the plain one.
fr_status fr_generate_kernel(fr_expr_pool *pool, const fr_machine *machine, const fr_group *group,
                             const fr_kernel **kernel, fr_report *report);

#endif
