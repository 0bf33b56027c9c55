// opencl.h: GPU kernels as OpenCL C 1.2.
#ifndef FR_CODEGEN_OPENCL_OPENCL_H
#define FR_CODEGEN_OPENCL_OPENCL_H

#include "kernel/ir.h"

// Appends what must come once before any of this GPU's kernels.
void fr_write_opencl_preamble(fr_text *text, const fr_gpu *gpu);
// It only reads the kernel, so threads may share it.
void fr_write_opencl_kernel(fr_text *text, const char *name, const fr_kernel *kernel);

#endif
