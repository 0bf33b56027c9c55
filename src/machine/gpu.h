// gpu.h: each GPU as data: its limits, and its matrix units with the layout of their operands.
#ifndef FR_MACHINE_GPU_H
#define FR_MACHINE_GPU_H

#include "machine/machine.h"

enum {
  FR_LANE_BITS = 6,      // no subgroup has more than 64 lanes
  FR_ELEMENT_BITS = 4,   // and no lane holds more than 16 elements of a fragment
  FR_GPU_ALIGNMENT = 16, // bytes: the widest access of one thread, and where every buffer starts
};

typedef struct {
  int row, column;
} fr_position;

// How a subgroup holds a matrix. Each lane has `elements` of it, in the order of the instruction's
// registers, low bits first. Each set bit of the lane's number and of the element's adds its own
// step to the position. Where a lane bit's step is zero, the lanes must hold copies.
typedef struct {
  int elements;
  fr_position lane[FR_LANE_BITS], element[FR_ELEMENT_BITS];
} fr_fragment;

fr_position fr_fragment_position(const fr_fragment *fragment, int lane, int element);

// One instruction, by which a whole subgroup does sums[m, n] += left[m, k] x right[k, n].
typedef struct {
  const char *name; // the vendor's
  fr_dtype operand; // FR_F16, FR_BF16 or FR_I8
  fr_dtype sum;     // FR_F32, or FR_I32, which wraps
  int m, n, k;
  const fr_fragment *left, *right, *sums;
} fr_matrix_unit;

typedef enum { FR_ANY_VENDOR, FR_AMD, FR_NVIDIA } fr_vendor;

typedef struct fr_gpu {
  const char *name; // LLVM's name for the processor, or "opencl"
  fr_vendor vendor;
  int subgroup;      // lanes that run in step; 1 where that is not known
  int most_threads;  // in a workgroup
  int shared_bytes;  // that a workgroup may declare statically
  int registers;     // of 32 bits, for each thread of a workgroup of up to 256
  int compute_units; // of a typical card, which only decides how finely work is cut
  int unit_count;
  const fr_matrix_unit *units;
} fr_gpu;

// Returns NULL past the last.
const fr_gpu *fr_gpu_at(size_t index);
// Returns NULL if there is none.
const fr_gpu *fr_gpu_named(const char *name);
// What passes and generators take to make this GPU's schedules.
fr_machine fr_gpu_machine(const fr_gpu *gpu);
// The unit that multiplies operands of this type, or NULL.
const fr_matrix_unit *fr_matrix_unit_for(const fr_gpu *gpu, fr_dtype operand);
// The unit for a product of `dtype` whose three sizes are at most these, or NULL. It narrows the
// operands only if the machine's precision allows that, and the sizes can fill it.
const fr_matrix_unit *fr_unit_for_product(const fr_machine *machine, fr_dtype dtype,
                                          const int64_t sizes[3]);

#endif
