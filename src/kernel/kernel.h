// kernel.h: turns a stored value, with all that is fused into it, into a checked kernel.
#ifndef FR_KERNEL_KERNEL_H
#define FR_KERNEL_KERNEL_H

#include "kernel/ir.h"
#include "machine/machine.h"

// How a tensor lies in memory: densely, or, if `pitch` is set, in dense runs of its axes from
// `axis` on, which start that many elements apart.
typedef struct {
  int axis;
  fr_expr pitch;
  fr_expr offset; // of the first element, or NULL
} fr_layout;

// What one launch is to do.
typedef struct {
  fr_value value;
  const bool *is_stored; // by node id: the values that are read from memory and not computed here
  bool is_definition;    // `value` is computed here, even though it is stored
  fr_layout layout;      // of the result
  const fr_map *layouts; // from a stored value that is not dense to its fr_layout *; may be NULL
  bool has_few_rows;     // tune for the sizes at which fr_has_few_rows holds; it is right for all
} fr_job;

fr_layout fr_layout_of(const fr_job *job, fr_value x);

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

enum {
  FR_GPU_FEW_ROWS = 4
}; // which a GPU takes one at a time, if only the call tells their number

// The condition on sizes under which the group is a product that does best with a schedule of its
// own, for few rows.
fr_expr fr_has_few_rows(fr_expr_pool *pool, const fr_machine *machine, const fr_group *group);
// The group's tuned schedule, or the simplest one. It has not been checked.
const fr_kernel *fr_schedule(fr_expr_pool *pool, const fr_machine *machine, const fr_group *group,
                             bool is_plain);
// If the checker rejects the tuned schedule, warns and gives the plain one.
fr_status fr_generate_kernel(fr_expr_pool *pool, const fr_machine *machine, const fr_group *group,
                             const fr_kernel **kernel, fr_report *report);

#endif
