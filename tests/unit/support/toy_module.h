// toy_module.h: a module made by hand, whose code only jumps to C functions of this process.
//
//   main(x: f32[n], index: i64[n], request: i64[2]) -> (y: f32[n], zeros: i32[length])
//
// y[i] = x[i] + weights[index[i]], with an index of 0 to 3. `request` holds `length`, which must
// not be negative, and the size in bytes of a block that is reserved and never used.
#ifndef FR_TEST_TOY_MODULE_H
#define FR_TEST_TOY_MODULE_H

#include "module/program.h"

// Writable, so that a test can spoil it. It points into itself, and must not be moved.
typedef struct {
  fr_module_tables tables;
  char strings[256];
  fr_function_record function;
  fr_port_record ports[5];
  fr_dim_record dims[5];
  fr_kernel_record kernels[2];
  fr_launch_record launches[2];
  fr_operand operands[6];
  fr_fault_record faults[2];
  unsigned char code[48];
} fr_toy_module;

extern const float fr_toy_weights[4];

void fr_toy_module_init(fr_toy_module *toy);

#endif
