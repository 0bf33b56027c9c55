// footprint.h: which elements a store of a GPU's kernel writes, and whether any is written twice.
// Threads interleave, so their loops cannot be summed up from the inside out as a CPU's are.
// Instead each index is read as a number whose digits are variables, or digits of variables.
#ifndef FR_KERNEL_GPU_FOOTPRINT_H
#define FR_KERNEL_GPU_FOOTPRINT_H

#include "kernel/boxes.h"

// The instructions that an instruction is inside, and the FR_DO_BINDs before it, innermost first.
typedef struct fr_nest {
  fr_reg instruction;
  bool has_barrier;
  const struct fr_nest *outer;
} fr_nest;

// The formula that an FR_DO_BIND names, or NULL if it binds data or is something else.
fr_expr fr_named_formula(fr_reg instruction);
// If these two name the remainder and the quotient of a variable whose extent is the product of
// theirs, that variable; otherwise NULL. They then take each pair of values once.
fr_expr fr_split_variable(fr_reg remainder, fr_reg quotient);

// Both are NULL if each element of `box` is written exactly once.
typedef struct {
  const char *overlap; // why an element may be written twice
  const char *gap;     // why one may be left out
  fr_box box;
} fr_footprint;

// What counts as twice depends on the buffer: for an output, anything in the launch; for scratch,
// anything in one workgroup between two barriers.
fr_footprint fr_find_footprint(const fr_facts *facts, const fr_nest *nest, const fr_access *access);

#endif
