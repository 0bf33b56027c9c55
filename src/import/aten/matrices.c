// matrices.c: determinants, linear systems, powers and norms of the matrices in the last two axes.
#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/determinant.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/loop.h"
#include "ops/reductions.h"
#include "ops/singular.h"
#include "ops/views.h"

#include <math.h>

static fr_value along_last(fr_builder *b, fr_reduction *reduce, fr_value x) {
  fr_axes last = x->shape.rank ? fr_only_axis(x->shape.rank - 1) : 0;
  return fr_drop_axes(b, reduce(b, x, last), last);
}

static fr_value identity_like(fr_builder *b, fr_value x) {
  fr_expr n = fr_dim(b, x, -1), zero = fr_size(b, 0);
  return fr_broadcast(b, fr_cast(b, fr_band(b, n, n, zero, zero), x->dtype), &x->shape);
}

// ---- Determinants

// The variant says whether the sign is given apart.
static fr_value log_determinant(fr_builder *b, fr_aten_op *op) {
  fr_value pivots = fr_signed_pivots(b, fr_self(op));
  fr_value sign = along_last(b, fr_product, fr_sign(b, pivots));
  fr_value size = along_last(b, fr_sum, fr_log(b, fr_abs(b, pivots)));
  if (!op->row->variant) return fr_fill_where(b, fr_with_number(b, FR_LT, sign, 0), size, NAN);
  fr_aten_give(op, size);
  return sign;
}

// ---- Linear systems

static void require_regular(fr_builder *b, fr_value info) {
  fr_value worst = fr_maximum(b, fr_cast(b, info, FR_BOOL), fr_axis_range(0, info->shape.rank));
  fr_expr is_singular = fr_aten_item(b, worst).integer;
  if (b->status == FR_OK) fr_require(b, fr_unless(is_singular), "a matrix is singular", NULL, NULL);
}

// As LAPACK has it: 0, or the number from 1 of the first pivot that is 0.
static fr_value info_of(fr_builder *b, fr_value pivots) {
  fr_value numbers = fr_shift(b, fr_positions(b, 1, 0, fr_dim(b, pivots, -1)), 1);
  fr_value first = fr_keep_where(b, fr_with_number(b, FR_EQ, pivots, 0), numbers, FR_MAX_SIZE);
  first = along_last(b, fr_minimum, first);
  return fr_cast(b, fr_keep_where(b, fr_with_number(b, FR_LT, first, FR_MAX_SIZE), first, 0),
                 FR_I32);
}

enum { CHECKED, GIVES_INFO, UNCHECKED }; // variants

// Solves a x = y, or x a = y if the argument `left` is false.
static fr_value solution(fr_builder *b, fr_aten_op *op, fr_value a, fr_value y) {
  bool is_right = fr_has_arg(op, "left") && !fr_arg_flag(op, "left");
  if (is_right) a = fr_transpose_matrices(b, a);
  if (is_right) y = fr_transpose_matrices(b, y);
  fr_value pivots = NULL, x = fr_solve(b, a, y, &pivots);
  if (op->row->variant == CHECKED || fr_arg_flag(op, "check_errors"))
    require_regular(b, info_of(b, pivots));
  if (op->row->variant == GIVES_INFO) fr_aten_give(op, info_of(b, pivots));
  return is_right ? fr_transpose_matrices(b, x) : x;
}

static fr_value inverse(fr_builder *b, fr_aten_op *op) {
  return solution(b, op, fr_self(op), identity_like(b, fr_self(op)));
}

// The right side is a vector, or a batch of them, if its shape says so.
static fr_value solve(fr_builder *b, fr_aten_op *op) {
  fr_value a = fr_self(op), y = fr_arg_at(op, 1);
  fr_shape vectors = {0};
  fr_add_dims(b, &vectors, &a->shape, 0, a->shape.rank - 1);
  if (y->shape.rank != 1 && !fr_same_shape(&y->shape, &vectors)) return solution(b, op, a, y);
  fr_value x = solution(b, op, a, fr_insert_axis(b, y, y->shape.rank));
  return fr_drop_axes(b, x, fr_only_axis(x->shape.rank - 1));
}

static fr_value check_errors(fr_builder *b, fr_aten_op *op) {
  require_regular(b, fr_self(op));
  return NULL;
}

static fr_value solve_triangular(fr_builder *b, fr_aten_op *op) {
  fr_value whole = fr_arg_tensor(op, "A");
  bool is_upper = fr_arg_flag(op, "upper"), has_ones = fr_arg_flag(op, "unitriangular");
  fr_expr n = fr_dim(b, whole, -1), edge = fr_size(b, is_upper ? has_ones : -has_ones);
  fr_value inside = fr_band(b, n, n, is_upper ? edge : NULL, is_upper ? NULL : edge);
  fr_value a = fr_keep_where(b, inside, whole, 0);
  if (has_ones) a = fr_add(b, a, identity_like(b, a));
  if (fr_arg_flag(op, "transpose")) a = fr_transpose_matrices(b, a);
  fr_value x = solution(b, op, a, fr_arg_tensor(op, "B"));
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK, "the solution")) return b->poison;
  fr_shape shape = x->shape;
  shape.dim[shape.rank - 2] = shape.dim[shape.rank - 1] = n;
  fr_aten_give(op, fr_broadcast(b, whole, &shape));
  return x;
}

// The first `count` axes of x become the rows of a matrix, and the others its columns.
static fr_value solve_tensor(fr_builder *b, fr_aten_op *op, fr_value x, int count, fr_value y) {
  if (!fr_need_rank(b, x, count, FR_MAX_RANK, "the input")) return b->poison;
  fr_shape shape = {0};
  fr_add_dims(b, &shape, &x->shape, count, x->shape.rank);
  if (!y) fr_add_dims(b, &shape, &x->shape, 0, count);
  fr_value a = fr_merge_axes(b, fr_merge_axes(b, x, count, x->shape.rank), 0, count);
  return fr_reshape(b, solution(b, op, a, y ? fr_as_line(b, y, 2, 0) : identity_like(b, a)),
                    &shape);
}

static fr_value tensor_inverse(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  return solve_tensor(b, op, x, fr_arg_axis(op, "ind", x->shape.rank + 1), NULL);
}

// The axes in `dims` move to the end first.
static fr_value tensor_solve(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), y = fr_arg_at(op, 1);
  int rank = x->shape.rank, order[FR_MAX_RANK] = {0}, count = 0;
  fr_sizes listed = fr_normal_axes(b, fr_arg_sizes(op, "dims"), rank);
  fr_axes moved = fr_arg_axes(op, "dims", rank);
  if (b->status != FR_OK) return b->poison;
  for (int k = 0; k < rank; k++)
    if (!fr_has_axis(moved, k)) order[count++] = k;
  for (int i = 0; i < listed.count; i++) order[count + i] = (int)listed.at[i]->constant;
  return solve_tensor(b, op, fr_transpose(b, x, order), y->shape.rank, y);
}

// ---- Products and powers

static fr_value chain(fr_builder *b, fr_aten_op *op) {
  fr_values factors = fr_arg_tensors(op, "tensors");
  if (factors.count == 0) return fr_reject(b, FR_INVALID, "it has no operands");
  fr_value product = factors.items[0];
  for (int i = 1; i < factors.count; i++) product = fr_matrix_product(b, product, factors.items[i]);
  return product;
}

static fr_value power(fr_builder *b, fr_aten_op *op) {
  int64_t n = fr_arg_integer(op, "n");
  fr_value square = n < 0 ? inverse(b, op) : fr_self(op), product = NULL;
  for (; n != 0; n /= 2) {
    if (n % 2) product = product ? fr_matmul(b, product, square) : square;
    square = fr_matmul(b, square, square);
  }
  return product ? product : identity_like(b, square);
}

enum { TAYLOR_TERMS = 18 }; // enough for f64 where the norm is at most 1

// `state` points at the matrices.
static fr_value taylor_step(fr_builder *b, void *state, fr_value number, const fr_value *sum,
                            fr_value *next) {
  fr_value k = fr_cast(b, fr_number_with(b, FR_SUB, TAYLOR_TERMS, number), FR_F64);
  fr_value rest = fr_div(b, fr_matmul(b, *(fr_value *)state, *sum), k);
  *next = fr_add(b, identity_like(b, rest), rest);
  return NULL;
}

// `state` points at how often each matrix is to be squared.
static fr_value squaring_step(fr_builder *b, void *state, fr_value number, const fr_value *x,
                              fr_value *next) {
  fr_value square = fr_matmul(b, *x, *x);
  *next = fr_select(b, fr_lt(b, number, *(fr_value *)state), square, *x);
  return NULL;
}

// exp(x) = exp(x / 2^s)^(2^s)
static fr_value exponential(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_cast(b, fr_self(op), FR_F64), small = NULL, y = NULL;
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK, "the input")) return b->poison;
  int rank = x->shape.rank;
  fr_value halvings =
      fr_scale(b, fr_log(b, fr_l2_norm(b, x, fr_axis_range(rank - 2, rank))), M_LOG2E);
  halvings = fr_cast(b, fr_clamp(b, fr_unary(b, FR_CEIL, halvings), 0, 1024), FR_I64);
  x = fr_div(b, x, fr_number_with(b, FR_POW, 2, fr_cast(b, halvings, FR_F64)));
  fr_value one = identity_like(b, x), most = fr_maximum(b, halvings, fr_axis_range(0, rank));
  fr_expr steps = fr_scalar_as_size(b, fr_with_number(b, FR_MAX, most, 0));
  if (b->status != FR_OK) return b->poison;
  fr_build_loop(b, &(fr_loop){fr_size(b, TAYLOR_TERMS), NULL, &one, 1, 0, taylor_step, (void *)&x},
                &small);
  fr_build_loop(b, &(fr_loop){steps, NULL, &small, 1, 0, squaring_step, (void *)&halvings}, &y);
  return fr_cast(b, y, op->dtype);
}

// The variant says whether the powers rise, if no argument does.
static fr_value vandermonde(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  if (!fr_is_float(x->dtype)) x = fr_cast(b, x, FR_I64);
  if (x->shape.rank == 0) x = fr_insert_axis(b, x, 0);
  int last = x->shape.rank;
  fr_expr count = fr_has_arg(op, "N") ? fr_checked_size(b, fr_arg_size(op, "N")) : fr_dim(b, x, -1);
  fr_value is_first = fr_with_number(b, FR_EQ, fr_positions(b, 1, 0, count), 0);
  x = fr_scan(b, fr_fill_where(b, is_first, fr_insert_axis(b, x, last), 1), last, FR_COMBINE_MUL);
  return op->row->variant || fr_arg_flag(op, "increasing") ? x : fr_flip(b, x, last);
}

// ---- Norms

// A model that uses the vectors is refused there.
static fr_value singular_values_alone(fr_builder *b, fr_aten_op *op) {
  fr_aten_value vectors = {FR_ATEN_UNSUPPORTED, .string = "<singular vectors>"};
  fr_aten_value all[] = {vectors, fr_aten_new_tensor(b, fr_singular_values(b, fr_self(op))),
                         vectors};
  return fr_aten_return(op, fr_aten_list(FR_COPY(b->arena, fr_aten_value, all, 3), 3));
}

// Of the last two axes. The order is NaN for the nuclear norm.
static fr_value norm_of_order(fr_builder *b, fr_value x, double order) {
  if (isnan(order)) return along_last(b, fr_sum, fr_singular_values(b, x));
  if (fabs(order) == 1) x = fr_transpose_matrices(b, x);
  if (fabs(order) != 1 && fabs(order) != 2 && !isinf(order))
    return fr_reject(b, FR_INVALID, "a matrix has no norm of order %g", order);
  x = fabs(order) == 2 ? fr_singular_values(b, x) : along_last(b, fr_l1_norm, x);
  if (order < 0) return along_last(b, fr_minimum, x);
  return fr_with_number(b, FR_MAX, along_last(b, fr_maximum, x), 0);
}

static fr_value matrix_norm(fr_builder *b, const fr_aten_op *op, fr_value x, double order) {
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK, "the input")) return b->poison;
  int rank = x->shape.rank, axes[] = {rank - 2, rank - 1};
  for (int i = 0; i < 2 && fr_has_arg(op, "dim"); i++)
    axes[i] = fr_normal_axis(b, fr_aten_known(op, "dim", fr_arg_each(op, "dim", 2)[i]), rank);
  fr_shape kept = x->shape;
  kept.dim[axes[0]] = kept.dim[axes[1]] = fr_size(b, 1);
  x = fr_move_axis(b, fr_move_axis(b, x, axes[0], -1), axes[1] - (axes[1] > axes[0]), -1);
  x = norm_of_order(b, x, order);
  return fr_arg_flag(op, "keepdim") ? fr_reshape(b, x, &kept) : x;
}

// An order over two axes is that of a matrix. Frobenius's norm is that of the elements. The variant
// says whether there are two axes when none are given.
static fr_value norm(fr_builder *b, fr_aten_op *op) {
  fr_dtype dtype = fr_arg_dtype(op, "dtype", fr_self(op)->dtype);
  fr_value x = fr_cast(b, fr_cast(b, fr_self(op), dtype), fr_compute_dtype(dtype));
  int rank = x->shape.rank;
  fr_axes axes = fr_axis_range(op->row->variant && rank > 2 ? rank - 2 : 0, rank);
  if (fr_arg_sizes(op, "dim").count) axes = fr_arg_axes(op, "dim", rank);
  bool is_named = fr_arg(op, "ord").kind == FR_ATEN_STRING;
  bool has_order = is_named ? fr_arg_choice(op, "ord", "fro|nuc") : fr_has_arg(op, "ord");
  double order = !has_order ? 2 : is_named ? NAN : fr_arg_number(op, "ord");
  if (has_order && (is_named || __builtin_popcount(axes) > 1))
    return fr_cast(b, matrix_norm(b, op, x, order), dtype);
  x = fr_vector_norm(b, x, axes, order);
  return fr_cast(b, fr_arg_flag(op, "keepdim") ? x : fr_drop_axes(b, x, axes), dtype);
}

#define EXACT .promotion = FR_ATEN_EXACT

const fr_aten_row fr_aten_matrices[] = {
    {"det linalg_det _linalg_det", "*self|A", .unary = fr_determinant},
    {"logdet", "*self", .lower = log_determinant},
    {"slogdet linalg_slogdet _linalg_slogdet", "*self|A", .lower = log_determinant,
     .variant = true},

    {"inverse linalg_inv", "*self|A", .lower = inverse},
    {"linalg_inv_ex", "*A, check_errors?", .lower = inverse, .variant = GIVES_INFO},
    {"linalg_solve", "*A, *B, left=true", .lower = solve},
    {"linalg_solve_ex", "*A, *B, left=true, check_errors?", .lower = solve, .variant = GIVES_INFO},
    {"_linalg_check_errors", "info, api_name, is_matrix", .lower = check_errors},
    {"linalg_solve_triangular", "*A|self, *B, upper, left=true, unitriangular?",
     .lower = solve_triangular, .variant = UNCHECKED},
    {"triangular_solve", "*B|self, *A, upper=true, transpose?, unitriangular?",
     .lower = solve_triangular, .variant = UNCHECKED},
    {"linalg_tensorinv", "*self, ind=2", .lower = tensor_inverse},
    {"linalg_tensorsolve", "*self, *other, dims?", .lower = tensor_solve},

    {"linalg_multi_dot chain_matmul", "*tensors|matrices", .lower = chain, EXACT},
    {"matrix_power linalg_matrix_power", "*self, n", .lower = power},
    {"matrix_exp linalg_matrix_exp", "*self", .lower = exponential},
    {"vander", "x, N?, increasing?", .lower = vandermonde},
    {"linalg_vander", "x, N?", .lower = vandermonde, .variant = true},

    {"linalg_svdvals", "*A, driver?", .unary = fr_singular_values},
    {"_linalg_svd", "*A, full_matrices?, compute_uv?, driver?", .lower = singular_values_alone,
     .gives_list = true},
    {"linalg_norm linalg_norm.ord_str", "self, ord?, dim?, keepdim?, dtype?", .lower = norm},
    {"linalg_matrix_norm linalg_matrix_norm.str_ord", "self, ord=fro, dim?, keepdim?, dtype?",
     .lower = norm, .variant = true},
    {"frobenius_norm.dim", "self, dim, keepdim?", .lower = norm},
    {"nuclear_norm", "self, keepdim?, ord=nuc", .lower = norm},
    {"nuclear_norm.dim", "self, dim, keepdim?, ord=nuc", .lower = norm},
    {0},
};
