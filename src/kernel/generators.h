// generators.h: one function for each family of kernels. Each finds the leaves' buffers declared,
// adds the result's, and emits the loops.
#ifndef FR_KERNEL_GENERATORS_H
#define FR_KERNEL_GENERATORS_H

#include "kernel/loops.h"

// Maps, gathers, reductions and windows, and mixtures of them such as softmax and the norms.
void fr_generate_rows(fr_reader *r);
void fr_generate_scan(fr_reader *r);
void fr_generate_scatter(fr_reader *r);
// Convolutions too, whose left operand is a view of windows.
void fr_generate_matmul(fr_reader *r);
// The convolutions that lowering leaves: those with a panel, and those without.
void fr_generate_winograd(fr_reader *r);
void fr_generate_depthwise(fr_reader *r);
// Attention with a panel, and without.
void fr_generate_attention(fr_reader *r);
void fr_generate_attention_in_place(fr_reader *r);

#endif
