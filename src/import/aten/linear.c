// linear.c: products of vectors, matrices and tensors, and distances between vectors.
#include "ops/linear.h"

#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/grouped.h"
#include "ops/indexing.h"
#include "ops/reductions.h"
#include "ops/views.h"

#include <math.h>

static fr_value linear(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), weight = fr_arg_tensor(op, "weight");
  if (weight->shape.rank == 2) weight = fr_transpose_matrices(b, weight);
  return fr_scaled_product(b, x, weight, fr_arg_tensor(op, "bias"), 1, 1);
}

static fr_value add_product_of(fr_builder *b, const fr_aten_op *op, fr_value x, fr_value y) {
  double alpha = fr_arg_number(op, "alpha"), beta = fr_arg_number(op, "beta");
  if (fr_is_float(x->dtype)) return fr_scaled_product(b, x, y, fr_self(op), alpha, beta);
  return fr_scaled_product(b, x, y, fr_self(op), trunc(alpha), trunc(beta));
}

static fr_value add_product(fr_builder *b, fr_aten_op *op) {
  return add_product_of(b, op, fr_arg_at(op, 1), fr_arg_at(op, 2));
}

// The sum over a batch of products is one product along both axes.
static fr_value add_batch_of_products(fr_builder *b, fr_aten_op *op) {
  fr_value rows = fr_merge_axes(b, fr_move_axis(b, fr_arg_at(op, 1), 0, 1), 1, 3);
  return add_product_of(b, op, rows, fr_merge_axes(b, fr_arg_at(op, 2), 0, 2));
}

static fr_value add_outer_product(fr_builder *b, fr_aten_op *op) {
  fr_value column = fr_as_line(b, fr_arg_at(op, 1), 2, 0);
  return add_product_of(b, op, column, fr_as_line(b, fr_arg_at(op, 2), 2, 1));
}

static fr_value outer_product(fr_builder *b, fr_value x, fr_value y) {
  return fr_mul(b, fr_as_line(b, x, 2, 0), y);
}

static fr_value grouped_product(fr_builder *b, fr_aten_op *op) {
  if (fr_has_arg(op, "bias") || fr_arg_dtype(op, "out_dtype", op->dtype) != op->dtype)
    return fr_reject(b, FR_UNSUPPORTED, "a bias or another type of result is not supported");
  if (!fr_has_arg(op, "offs")) return fr_matmul(b, fr_self(op), fr_arg_at(op, 1));
  return fr_grouped_product(b, fr_self(op), fr_arg_at(op, 1), fr_arg_tensor(op, "offs"));
}

static fr_value integer_product(fr_builder *b, fr_value x, fr_value y) {
  x = fr_cast(b, x, FR_I32);
  return fr_matmul(b, x, fr_cast(b, y, FR_I32));
}

// An equation that only reorders one operand, or takes its diagonal, gives a view of it.
static fr_value einsum(fr_builder *b, fr_aten_op *op) {
  fr_values operands = fr_arg_tensors(op, "tensors");
  if (operands.count == 0) return fr_reject(b, FR_INVALID, "it has no operands");
  const char *equation = fr_arg_string(op, "equation");
  fr_aten_value first = fr_arg(op, "tensors").items[0];
  if (operands.count == 1 && first.kind == FR_ATEN_TENSOR) {
    fr_value stand_in = fr_aten_stand_in(b, first.tensor);
    fr_value view = fr_einsum(b, equation, &stand_in, 1), source = view;
    while (source->op == FR_VIEW) source = source->in[0];
    if (source == stand_in) return fr_aten_return(op, fr_aten_view(b, first.tensor, view));
  }
  bool is_sum_of_integers = operands.count == 1 && !fr_is_float(op->dtype);
  if (op->dtype != FR_BOOL && !is_sum_of_integers)
    return fr_einsum(b, equation, operands.items, operands.count);
  FR_EACH (x, &operands) *x = fr_cast(b, *x, FR_I64);
  fr_value y = fr_einsum(b, equation, operands.items, operands.count);
  return is_sum_of_integers ? y : fr_cast(b, y, FR_BOOL);
}

static fr_value bilinear(fr_builder *b, fr_aten_op *op) {
  fr_value operands[] = {fr_arg_at(op, 0), fr_arg_at(op, 2), fr_arg_at(op, 1)};
  fr_value y = fr_einsum(b, "...i,oij,...j->...o", operands, 3);
  return fr_has_arg(op, "bias") ? fr_add(b, y, fr_arg_tensor(op, "bias")) : y;
}

// A matrix whose columns run over the listed axes. Adds the others to `kept`.
static fr_value as_matrix(fr_builder *b, fr_value x, fr_sizes listed, fr_shape *kept) {
  int rank = x->shape.rank, order[FR_MAX_RANK] = {0}, count = 0;
  fr_axes summed = 0;
  listed = fr_normal_axes(b, listed, rank);
  if (!fr_known_axes(listed, &summed))
    return fr_reject(b, FR_UNSUPPORTED, "the axes must be known at compile time");
  for (int k = 0; k < rank; k++) {
    if (fr_has_axis(summed, k)) continue;
    order[count++] = k;
    fr_add_dim(b, kept, x->shape.dim[k]);
  }
  for (int i = 0; i < listed.count; i++) order[count + i] = (int)listed.at[i]->constant;
  return fr_merge_axes(b, fr_merge_axes(b, fr_transpose(b, x, order), count, rank), 0, count);
}

// A listed axis of size 1 takes the size of its partner in `other`.
static fr_value stretched(fr_builder *b, fr_value x, fr_sizes listed, fr_value other,
                          fr_sizes partners) {
  fr_shape shape = x->shape;
  for (int i = 0; i < listed.count && i < partners.count && b->status == FR_OK; i++) {
    int axis = fr_normal_axis(b, fr_size_if_known(listed.at[i]), shape.rank);
    if (b->status == FR_OK && fr_aten_is_at_most_1(shape.dim[axis]))
      shape.dim[axis] = fr_dim(b, other, fr_size_if_known(partners.at[i]));
  }
  return fr_broadcast(b, x, &shape);
}

static fr_value contract(fr_builder *b, const fr_aten_op *op, fr_sizes first, fr_sizes second) {
  fr_shape shape = {0};
  fr_value x = stretched(b, fr_arg_at(op, 0), first, fr_arg_at(op, 1), second);
  fr_value y = stretched(b, fr_arg_at(op, 1), second, x, first);
  x = as_matrix(b, x, first, &shape);
  y = fr_transpose_matrices(b, as_matrix(b, y, second, &shape));
  return fr_reshape(b, fr_matmul(b, x, y), &shape);
}

static fr_value tensordot(fr_builder *b, fr_aten_op *op) {
  return contract(b, op, fr_arg_sizes(op, "dims_self"), fr_arg_sizes(op, "dims_other"));
}

static fr_value inner_product(fr_builder *b, fr_aten_op *op) {
  fr_expr last = fr_size(b, -1);
  fr_sizes axes = {&last, fr_arg_at(op, 0)->shape.rank > 0 && fr_arg_at(op, 1)->shape.rank > 0};
  return contract(b, op, axes, axes);
}

// ---- Along one axis of two tensors that broadcast

static fr_value dot_along(fr_builder *b, fr_aten_op *op) {
  fr_value products = fr_mul(b, fr_arg_at(op, 0), fr_arg_at(op, 1));
  fr_axes axes = fr_arg_axes(op, "dim", products->shape.rank);
  return fr_drop_axes(b, fr_sum(b, products, axes), axes);
}

static fr_value rotate_three(fr_builder *b, fr_value x, const fr_shape *shape, int axis, int by) {
  fr_expr map[FR_MAX_RANK] = {fr_size(b, 0)};
  fr_identity_index(shape, map);
  map[axis] = fr_modulo(fr_plus(map[axis], by), 3);
  return fr_view(b, fr_broadcast(b, x, shape), shape, map);
}

// Without a `dim` it takes the first axis of size 3.
static fr_value cross_product(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_arg_at(op, 0), y = fr_arg_at(op, 1), terms[2];
  fr_shape shape = fr_broadcast_shapes(b, &x->shape, &y->shape);
  int axis = fr_has_arg(op, "dim") ? fr_arg_axis(op, "dim", shape.rank) : 0;
  while (!fr_has_arg(op, "dim") && axis + 1 < shape.rank && !fr_is(shape.dim[axis], 3)) axis++;
  for (int i = 0; i < 2; i++) {
    terms[i] = rotate_three(b, x, &shape, axis, 1 + i);
    terms[i] = fr_mul(b, terms[i], rotate_three(b, y, &shape, axis, 2 - i));
  }
  return fr_sub(b, terms[0], terms[1]);
}

static fr_value cosine_similarity(fr_builder *b, fr_aten_op *op) {
  fr_value units[] = {fr_arg_at(op, 0), fr_arg_at(op, 1)};
  fr_shape shape = fr_broadcast_shapes(b, &units[0]->shape, &units[1]->shape);
  fr_axes axes = fr_arg_axes(op, "dim", shape.rank);
  for (int i = 0; i < 2; i++) {
    fr_value x = fr_broadcast(b, units[i], &shape);
    units[i] =
        fr_div(b, x, fr_with_number(b, FR_MAX, fr_l2_norm(b, x, axes), fr_arg_number(op, "eps")));
  }
  return fr_drop_axes(b, fr_sum(b, fr_mul(b, units[0], units[1]), axes), axes);
}

static fr_value norm_of_last_axis(fr_builder *b, const fr_aten_op *op, fr_value x) {
  fr_axes last = x->shape.rank ? fr_only_axis(x->shape.rank - 1) : 0;
  x = fr_vector_norm(b, x, last, fr_arg_number(op, "p"));
  return fr_arg_flag(op, "keepdim") ? x : fr_drop_axes(b, x, last);
}

static fr_value pairwise_distance(fr_builder *b, fr_aten_op *op) {
  fr_value gaps = fr_sub(b, fr_arg_at(op, 0), fr_arg_at(op, 1));
  return norm_of_last_axis(b, op, fr_shift(b, gaps, fr_arg_number(op, "eps")));
}

static fr_value distance(fr_builder *b, fr_aten_op *op) {
  return norm_of_last_axis(b, op,
                           fr_as_line(b, fr_sub(b, fr_arg_at(op, 0), fr_arg_at(op, 1)), 1, 0));
}

static fr_value all_distances(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_arg_at(op, 0), y = fr_arg_at(op, 1);
  fr_need_rank(b, x, 2, FR_MAX_RANK, "the first operand");
  if (!fr_need_rank(b, y, 2, FR_MAX_RANK, "the second operand")) return b->poison;
  x = fr_insert_axis(b, x, x->shape.rank - 1);
  return norm_of_last_axis(b, op, fr_sub(b, x, fr_insert_axis(b, y, y->shape.rank - 2)));
}

// Between each row and every later one.
static fr_value distances_of_pairs(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  if (!fr_need_rank(b, x, 2, 2, "the input")) return b->poison;
  fr_expr rows = x->shape.dim[0],
          count = fr_over(fr_times(rows, fr_greatest(fr_minus(rows, 1), 0)), 2);
  fr_value all = norm_of_last_axis(b, op, fr_sub(b, fr_insert_axis(b, x, 1), x));
  fr_value later = fr_nonzero_positions(b, fr_band(b, rows, rows, fr_size(b, 1), NULL));
  return fr_take(b, fr_as_line(b, all, 1, 0), 0, fr_conform(b, later, &(fr_shape){1, {count}}));
}

#define EXACT .promotion = FR_ATEN_EXACT
#define SCALES ", beta=1, alpha=1"

const fr_aten_row fr_aten_linear[] = {
    {"linear", "*input, *weight, *bias?", .lower = linear, EXACT},
    {"mm bmm mv dot matmul linalg_matmul", "*self, *other|mat2|vec|tensor",
     .binary = fr_matrix_product, EXACT},
    {"vdot", "*self, *other", .binary = fr_matrix_product, EXACT},
    {"addmm addmv baddbmm", "*self, *mat1|mat|batch1, *mat2|vec|batch2" SCALES,
     .lower = add_product, EXACT},
    {"addbmm", "*self, *batch1, *batch2" SCALES, .lower = add_batch_of_products, EXACT},
    {"addr", "*self, *vec1, *vec2" SCALES, .lower = add_outer_product},
    {"outer ger", "*self, *vec2", .binary = outer_product},
    {"_grouped_mm", "*self, *mat2, offs?, bias?, out_dtype?", .lower = grouped_product, EXACT},
    {"transformers.grouped_mm_fallback", "*input, *weight, offs", .lower = grouped_product, EXACT},
    {"_int_mm", "self, mat2", .binary = integer_product},
    {"einsum", "equation, *tensors, path?", .lower = einsum, EXACT},
    {"bilinear", "*input1, *input2, *weight, *bias?", .lower = bilinear, EXACT},
    {"tensordot", "*self, *other, dims_self, dims_other", .lower = tensordot, EXACT},
    {"inner", "*self, *other", .lower = inner_product, EXACT},

    {"linalg_vecdot", "*x, *y, dim=-1", .lower = dot_along},
    {"linalg_cross", "*self, *other, dim=-1", .lower = cross_product},
    {"cross", "*self, *other, dim?", .lower = cross_product},
    {"cosine_similarity", "*x1, *x2, dim=1, eps=1e-8", .lower = cosine_similarity},
    {"pairwise_distance", "*x1, *x2, p=2, eps=1e-6, keepdim?", .lower = pairwise_distance,
     .promotion = FR_ATEN_TO_FLOAT},
    {"dist", "*self, *other, p=2", .lower = distance},
    {"cdist _cdist_forward", "*x1, *x2, p=2, compute_mode?", .lower = all_distances},
    {"pdist _pdist_forward", "*self, p=2", .lower = distances_of_pairs},
    {0},
};
