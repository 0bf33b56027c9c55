// linear.c: ONNX's matrix products and determinant.
#include "ops/linear.h"

#include "import/onnx/table.h"
#include "ops/determinant.h"
#include "ops/indexing.h"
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

// out[m, s] = input[m] weights[groups[m, s]] + bias[groups[m, s]]
static fr_value grouped_matmul(fr_builder *b, fr_call *call) {
  fr_value x = fr_get_tensor(call, "input"), weights = fr_get_tensor(call, "weights");
  fr_value groups = fr_get_tensor(call, "group_indices"), bias = fr_get_tensor(call, "bias");
  fr_need_rank(b, x, 2, 2, "the input");
  fr_need_rank(b, weights, 3, 3, "the weights");
  if (!fr_need_rank(b, groups, 2, 2, "the group indices")) return b->poison;
  if (fr_get_flag(call, "transB")) weights = fr_transpose_matrices(b, weights);
  fr_value y = fr_einsum(b, "mk,mskn->msn", (fr_value[]){x, fr_take(b, weights, 0, groups)}, 2);
  return bias ? fr_add(b, y, fr_conform(b, fr_take(b, bias, 0, groups), &y->shape)) : y;
}

const fr_row fr_onnx_linear[] = {
    {"Det", 11, "X", .unary = fr_determinant, .widens = true},
    {"Einsum", 12, "inputs...; equation", .lower = einsum},
    {"Gemm", 1, "A, B, C?; alpha=1, beta=1, transA=0, transB=0", .lower = gemm},
    {"GroupedMatMul", 29, "input, weights, group_indices, bias?; transB=0",
     .lower = grouped_matmul},
    {"MatMul", 1, "A, B", .binary = fr_matrix_product},
    {0},
};
