// gpu.c: the table of GPUs. The fragments follow NVIDIA's PTX ISA ("Matrix Fragments for
// mma.m16n8k16") and CUTLASS, TVM's and TileLang's layouts for MFMA, and AMD's own samples of WMMA
// in GPUOpen and Composable Kernel. They have not been tried on hardware.
#include "machine/gpu.h"

#include "base/arena.h"

#include <string.h>

// clang-format off
#define ROW(step) {step, 0}
#define COLUMN(step) {0, step}
// clang-format on
#define FOUR_BITS(along) along(1), along(2), along(4), along(8)

// mma.sync: four neighbouring lanes share a row of the left operand and of the sums, and a column
// of the right operand.
static const fr_fragment
    mma_left = {8, {COLUMN(2), COLUMN(4), ROW(1), ROW(2), ROW(4)}, {COLUMN(1), ROW(8), COLUMN(8)}},
    mma_right = {4, {ROW(2), ROW(4), COLUMN(1), COLUMN(2), COLUMN(4)}, {ROW(1), ROW(8)}},
    mma_left_bytes = {16,
                      {COLUMN(4), COLUMN(8), ROW(1), ROW(2), ROW(4)},
                      {COLUMN(1), COLUMN(2), ROW(8), COLUMN(16)}},
    mma_right_bytes = {8,
                       {ROW(4), ROW(8), COLUMN(1), COLUMN(2), COLUMN(4)},
                       {ROW(1), ROW(2), ROW(16)}},
    mma_sums = {4, {COLUMN(2), COLUMN(4), ROW(1), ROW(2), ROW(4)}, {COLUMN(1), ROW(8)}};

static const fr_matrix_unit mma_units[] = {
    {"mma.m16n8k16.f16", FR_F16, FR_F32, 16, 8, 16, &mma_left, &mma_right, &mma_sums},
    {"mma.m16n8k16.bf16", FR_BF16, FR_F32, 16, 8, 16, &mma_left, &mma_right, &mma_sums},
    {"mma.m16n8k32.s8", FR_I8, FR_I32, 16, 8, 32, &mma_left_bytes, &mma_right_bytes, &mma_sums},
};

// MFMA: each sixteen lanes hold a quarter of the depth, or four rows of the sums.
static const fr_fragment mfma_left = {4,
                                      {FOUR_BITS(ROW), COLUMN(4), COLUMN(8)},
                                      {COLUMN(1), COLUMN(2)}},
                         mfma_right = {4, {FOUR_BITS(COLUMN), ROW(4), ROW(8)}, {ROW(1), ROW(2)}},
                         mfma_left_bytes = {8,
                                            {FOUR_BITS(ROW), COLUMN(8), COLUMN(16)},
                                            {COLUMN(1), COLUMN(2), COLUMN(4)}},
                         mfma_right_bytes = {8,
                                             {FOUR_BITS(COLUMN), ROW(8), ROW(16)},
                                             {ROW(1), ROW(2), ROW(4)}},
                         mfma_sums = {4, {FOUR_BITS(COLUMN), ROW(4), ROW(8)}, {ROW(1), ROW(2)}};

static const fr_matrix_unit mfma_units[] = {
    {"v_mfma_f32_16x16x16_f16", FR_F16, FR_F32, 16, 16, 16, &mfma_left, &mfma_right, &mfma_sums},
    {"v_mfma_f32_16x16x16_bf16", FR_BF16, FR_F32, 16, 16, 16, &mfma_left, &mfma_right, &mfma_sums},
    {"v_mfma_i32_16x16x32_i8", FR_I8, FR_I32, 16, 16, 32, &mfma_left_bytes, &mfma_right_bytes,
     &mfma_sums},
};

// WMMA: the upper sixteen lanes hold the operands again, and the odd rows of the sums.
static const fr_fragment wmma_left = {16, {FOUR_BITS(ROW)}, {FOUR_BITS(COLUMN)}},
                         wmma_right = {16, {FOUR_BITS(COLUMN)}, {FOUR_BITS(ROW)}},
                         wmma_sums = {8, {FOUR_BITS(COLUMN), ROW(1)}, {ROW(2), ROW(4), ROW(8)}};

static const fr_matrix_unit wmma_units[] = {
    {"v_wmma_f32_16x16x16_f16", FR_F16, FR_F32, 16, 16, 16, &wmma_left, &wmma_right, &wmma_sums},
    {"v_wmma_f32_16x16x16_bf16", FR_BF16, FR_F32, 16, 16, 16, &wmma_left, &wmma_right, &wmma_sums},
    {"v_wmma_i32_16x16x16_iu8", FR_I8, FR_I32, 16, 16, 16, &wmma_left, &wmma_right, &wmma_sums},
};

// The cards are the MI300X, the RX 7900 XTX, the A100 and the H100. OpenCL promises the shared
// memory; its other figures are those of a modest card.
static const fr_gpu gpus[] = {
    {"gfx942", FR_AMD, 64, 1024, 64 << 10, 512, 304, FR_COUNT(mfma_units), mfma_units},
    {"gfx1100", FR_AMD, 32, 1024, 64 << 10, 256, 96, FR_COUNT(wmma_units), wmma_units},
    {"sm_80", FR_NVIDIA, 32, 1024, 48 << 10, 255, 108, FR_COUNT(mma_units), mma_units},
    {"sm_90", FR_NVIDIA, 32, 1024, 48 << 10, 255, 132, FR_COUNT(mma_units), mma_units},
    {"opencl", FR_ANY_VENDOR, 1, 256, 32 << 10, 128, 16, 0, NULL},
};

const fr_gpu *fr_gpu_at(size_t index) { return index < FR_COUNT(gpus) ? &gpus[index] : NULL; }

const fr_gpu *fr_gpu_named(const char *name) {
  for (size_t i = 0; i < FR_COUNT(gpus); i++)
    if (strcmp(gpus[i].name, name) == 0) return &gpus[i];
  return NULL;
}

fr_machine fr_gpu_machine(const fr_gpu *gpu) {
  return (fr_machine){.name = gpu->name,
                      .vector_bytes = FR_GPU_ALIGNMENT,
                      .vector_registers = gpu->registers / (FR_GPU_ALIGNMENT / 4),
                      .level2_bytes = gpu->shared_bytes,
                      .cores = gpu->compute_units,
                      .gpu = gpu};
}

const fr_matrix_unit *fr_matrix_unit_for(const fr_gpu *gpu, fr_dtype operand) {
  for (int i = 0; i < gpu->unit_count; i++)
    if (gpu->units[i].operand == operand) return &gpu->units[i];
  return NULL;
}

const fr_matrix_unit *fr_unit_for_product(const fr_machine *machine, fr_dtype dtype,
                                          const int64_t sizes[3]) {
  enum { LEAST_NARROWED = 16 };
  const fr_matrix_unit *unit = fr_matrix_unit_for(machine->gpu, dtype);
  if (unit || fr_compute_dtype(dtype) != FR_F32) return unit;
  for (int i = 0; i < 3; i++)
    if (sizes[i] < LEAST_NARROWED) return NULL;
  return fr_matrix_unit_for(machine->gpu, machine->precision);
}

static void add_steps(fr_position *position, const fr_position *steps, int number) {
  for (; number; number >>= 1, steps++) {
    position->row += (number & 1) * steps->row;
    position->column += (number & 1) * steps->column;
  }
}

fr_position fr_fragment_position(const fr_fragment *fragment, int lane, int element) {
  fr_position position = {0};
  add_steps(&position, fragment->lane, lane);
  add_steps(&position, fragment->element, element);
  return position;
}
