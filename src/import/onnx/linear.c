// linear.c: ONNX's matrix products.
#include "ops/linear.h"

#include "import/onnx/table.h"
#include "ops/views.h"

static fr_value gemm(fr_builder *b, fr_call *call) {
  fr_value x = fr_get_tensor(call, "A"), y = fr_get_tensor(call, "B");
  if (!fr_need_rank(b, y, 2, 2, "B")) return b->poison;
  if (fr_get_flag(call, "transA") && x->shape.rank > 1) x = fr_transpose_matrices(b, x);
  if (fr_get_flag(call, "transB")) y = fr_transpose_matrices(b, y);
  return fr_scaled_product(b, x, y, fr_get_tensor(call, "C"), fr_get_number(call, "alpha"),
                           fr_get_number(call, "beta"));
}

static fr_value einsum(fr_builder *b, fr_call *call) {
  return fr_einsum(b, fr_get_string(call, "equation"), call->rest.items, call->rest.count);
}

const fr_row fr_onnx_linear[] = {
    {"Einsum", 12, "inputs...; equation", .lower = einsum},
    {"Gemm", 1, "A, B, C?; alpha=1, beta=1, transA=0, transB=0", .lower = gemm},
    {"MatMul", 1, "A, B", .binary = fr_matrix_product},
    {0},
};
