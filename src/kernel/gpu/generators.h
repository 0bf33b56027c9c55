// generators.h: one function for each family of a GPU's kernels. Each finds the leaves' buffers
// declared, adds the result's, and emits the loops.
#ifndef FR_KERNEL_GPU_GENERATORS_H
#define FR_KERNEL_GPU_GENERATORS_H

#include "kernel/gpu/threads.h"

// Maps, gathers, reductions and windows, and mixtures of them such as softmax and the norms.
void fr_gpu_rows(fr_reader *r);
// A map whose operands lie along another loop than its result does. Returns false, having emitted
// nothing, for any other.
bool fr_gpu_transpose(fr_reader *r, const fr_rows *rows);
void fr_gpu_scan(fr_reader *r);
void fr_gpu_scatter(fr_reader *r);
// Convolutions too, whose left operand is a view of windows.
void fr_gpu_matmul(fr_reader *r);
void fr_gpu_attention(fr_reader *r);

#endif
