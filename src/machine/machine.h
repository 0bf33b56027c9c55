// machine.h: each target as data, and the register tile that suits it.
#ifndef FR_MACHINE_MACHINE_H
#define FR_MACHINE_MACHINE_H

#include "base/dtype.h"

// The instruction sets that code can be generated for, each a superset of the one before.
typedef enum { FR_X86_64_V3, FR_X86_64_V4 } fr_instruction_set;

typedef struct {
  const char *name;
  fr_instruction_set instructions;
  // What schedules are made for. If these vectors are wider than the instruction set's, LLVM splits
  // them, which lets a machine without AVX-512 test the schedules of one with it.
  int vector_bytes, vector_registers;
  int64_t level1_bytes, level2_bytes; // the data caches of one core
} fr_machine;

// Returns NULL past the last.
const fr_machine *fr_machine_at(size_t index);
// The target for an instruction set, with the caches of the processor that this runs on.
fr_machine fr_host_machine(fr_instruction_set instructions);

static inline int fr_vector_lanes(const fr_machine *machine, fr_dtype dtype) {
  return machine->vector_bytes / (int)fr_dtype_size(fr_compute_dtype(dtype));
}

// A block of a matrix product that stays in registers while it is summed.
typedef struct {
  int rows, vectors, lanes;
} fr_tile;

// The tile that computes a product of these sizes soonest. A size of 0 is one that is not known.
// Its width, vectors * lanes, is the `panel` that the right operand is cut into; a `panel` other
// than 0 fixes that, and the tile may then be wider than it.
fr_tile fr_choose_tile(const fr_machine *machine, fr_dtype dtype, int64_t rows, int64_t columns,
                       int panel);

#endif
