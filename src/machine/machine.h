// machine.h: each target as data, and the register tile that suits it.
#ifndef FR_MACHINE_MACHINE_H
#define FR_MACHINE_MACHINE_H

#include "base/dtype.h"

// The instructions that code may use beyond those of x86-64-v3.
enum { FR_AVX512 = 1, FR_VNNI = 2, FR_BF16_DOT = 4 };
// Those of AArch64, which take their place.
enum { FR_NEON = 1 << 8, FR_I8MM = 1 << 9 };

typedef struct {
  const char *name;
  unsigned extensions;
  // What schedules are made for. If these vectors are wider than the instructions', LLVM splits
  // them, which lets a machine without AVX-512 test the schedules of one with it.
  int vector_bytes, vector_registers;
  bool multiplies_bytes; // four to a lane; otherwise 8-bit numbers are widened, two to a lane
  bool multiplies_bf16;  // two to a lane, into f32 sums
  int64_t level2_bytes;  // of one core's cache
  int cores;             // that work is cut up for, or 0 if that is not known
  // If set, FR_F16 or FR_BF16: operands of f32 products may be rounded to it, where that is faster.
  // Or FR_I8: what multiplies quantised weights may be quantised too, block by block.
  fr_dtype precision;
  fr_dtype weight_type;     // if set, FR_I8 or FR_I4: float weights are quantised to it
  bool is_opencl;           // the GPU's schedules are written as OpenCL C
  const struct fr_gpu *gpu; // NULL for a CPU
} fr_machine;

enum { FR_CACHE_LINE = 64 };

// Returns NULL past the last.
const fr_machine *fr_machine_at(size_t index);
// The target with these extensions, with the caches and cores of the processor that this runs on.
fr_machine fr_host_machine(unsigned extensions);

// With that `precision`, and without the instructions that it then has no use for.
fr_machine fr_at_precision(fr_machine machine, fr_dtype precision);

static inline int fr_vector_lanes(const fr_machine *machine, fr_dtype dtype) {
  return machine->vector_bytes / (int)fr_dtype_size(fr_compute_dtype(dtype));
}

// Whether it has a dot of bytes into i16 sums, which is exact for numbers of four bits.
static inline bool fr_multiplies_nibbles(const fr_machine *machine) {
  return !(machine->extensions & FR_NEON);
}

// How many cores to cut work up for.
int fr_likely_cores(const fr_machine *machine);

// A block of a matrix product that stays in registers while it is summed.
typedef struct {
  int rows, vectors, lanes;
} fr_tile;

// The tile that computes a product of these sizes soonest. A size of 0 is one that is not known.
// Its width, vectors * lanes, is the `panel` that the right operand is cut into. A `panel` other
// than 0, which is a whole number of vectors, fixes that.
fr_tile fr_choose_tile(const fr_machine *machine, fr_dtype dtype, int64_t rows, int64_t columns,
                       int panel);

// Cycles for one step of a tile along the depth.
double fr_step_cycles(const fr_machine *machine, int rows, int vectors);
// Cycles until the last of so many equal tasks ends.
double fr_parallel_cycles(const fr_machine *machine, int64_t tasks, double cycles_each);

#endif
