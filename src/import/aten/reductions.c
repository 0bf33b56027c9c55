// reductions.c: sums, extremes, statistics and norms along axes, and their running forms.
#include "ops/reductions.h"

#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/norms.h"
#include "ops/views.h"

static int axis_of(const fr_aten_op *op) { return fr_arg_axis(op, "dim", fr_self(op)->shape.rank); }

// No `dim`, or an empty one, means all axes.
static fr_axes axes_of(const fr_aten_op *op) {
  int rank = fr_self(op)->shape.rank;
  return fr_arg_sizes(op, "dim").count ? fr_arg_axes(op, "dim", rank) : fr_axis_range(0, rank);
}

static fr_value finish(fr_builder *b, const fr_aten_op *op, fr_value x, fr_axes axes) {
  return fr_arg_flag(op, "keepdim") ? x : fr_drop_axes(b, x, axes);
}

// Integers and bool are summed as i64, unless a type is given.
static fr_dtype total_dtype(const fr_aten_op *op) {
  fr_dtype own = fr_self(op)->dtype;
  return fr_arg_dtype(op, "dtype", fr_is_float(own) ? own : FR_I64);
}

static fr_value summable(fr_builder *b, const fr_aten_op *op) {
  fr_dtype dtype = total_dtype(op);
  return fr_cast(b, fr_cast(b, fr_self(op), dtype),
                 dtype == FR_BOOL ? FR_I64 : fr_compute_dtype(dtype));
}

// ---- Sums

static fr_value total(fr_builder *b, fr_aten_op *op) {
  fr_axes axes = axes_of(op);
  return fr_cast(b, finish(b, op, op->row->along(b, summable(b, op), axes), axes), total_dtype(op));
}

static fr_value reduce(fr_builder *b, fr_aten_op *op) {
  fr_axes axes = axes_of(op);
  return finish(b, op, op->row->along(b, fr_self(op), axes), axes);
}

static fr_value sum_of_numbers(fr_builder *b, fr_value x, fr_axes axes) {
  return fr_sum(b, fr_keep_where(b, fr_eq(b, x, x), x, 0), axes);
}

static fr_value mean_of_numbers(fr_builder *b, fr_value x, fr_axes axes) {
  fr_value count = fr_sum(b, fr_cast(b, fr_eq(b, x, x), x->dtype), axes);
  return fr_div(b, sum_of_numbers(b, x, axes), count);
}

static fr_value count_nonzero(fr_builder *b, fr_value x, fr_axes axes) {
  return fr_sum(b, fr_cast(b, fr_cast(b, x, FR_BOOL), FR_I64), axes);
}

static fr_value trace(fr_builder *b, fr_aten_op *op) {
  fr_value diagonal = fr_diagonal(b, summable(b, op), 0, 1, fr_size(b, 0));
  return fr_cast(b, fr_as_scalar(b, fr_sum(b, diagonal, fr_only_axis(0))), total_dtype(op));
}

static fr_value sum_to_size(fr_builder *b, fr_aten_op *op) {
  fr_value x = summable(b, op);
  fr_shape shape = fr_arg_shape(op, "size");
  if (shape.rank > 0 && fr_same_shape(&shape, &x->shape))
    return fr_aten_return(op, fr_arg(op, "self"));
  fr_axes axes = 0;
  for (int k = 0, own = shape.rank - x->shape.rank; k < x->shape.rank; k++, own++)
    if (own < 0 || fr_is(shape.dim[own], 1)) axes |= fr_only_axis(k);
  return fr_cast(b, fr_reshape(b, fr_sum(b, x, axes), &shape), total_dtype(op));
}

// any(not x) is built as not(all(x)), the form in which a softmax's empty rows are recognised.
// Here an empty `dim` means no axis.
static fr_value all_or_any(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_cast(b, fr_self(op), FR_BOOL);
  fr_axes axes = fr_has_arg(op, "dim") ? fr_arg_axes(op, "dim", x->shape.rank) : axes_of(op);
  bool is_dual = op->row->along == fr_maximum && x->op == FR_NOT;
  x = is_dual ? fr_not(b, fr_minimum(b, x->in[0], axes)) : op->row->along(b, x, axes);
  return fr_cast(b, finish(b, op, x, axes), fr_self(op)->dtype == FR_U8 ? FR_U8 : FR_BOOL);
}

// The exclusive or of the elements' bits, as f64 or i64: each bit is the parity of a sum.
static fr_value hash(fr_builder *b, fr_value x, fr_axes axes) {
  if (fr_is_float(x->dtype)) x = fr_bitcast(b, fr_cast(b, x, FR_F64), FR_I64);
  int last = x->shape.rank;
  fr_value places = fr_positions(b, 1, 0, fr_size(b, 64));
  x = fr_binary(b, FR_SHR, fr_insert_axis(b, fr_cast(b, x, FR_I64), last), places);
  x = fr_binary(b, FR_SHL, fr_with_number(b, FR_AND, fr_sum(b, x, axes), 1), places);
  return fr_cast(b, fr_drop_axes(b, fr_sum(b, x, fr_only_axis(last)), fr_only_axis(last)), FR_U64);
}

// ---- Extremes

static fr_value both_extremes(fr_builder *b, fr_aten_op *op) {
  fr_axes axes = axes_of(op);
  fr_aten_give(op, finish(b, op, fr_maximum(b, fr_self(op), axes), axes));
  return finish(b, op, fr_minimum(b, fr_self(op), axes), axes);
}

static fr_value position_of_extreme(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  bool has_axis = fr_has_arg(op, "dim");
  int axis = has_axis ? axis_of(op) : 0, rank = x->shape.rank;
  if (!has_axis) x = fr_as_line(b, x, rank, 0);
  return finish(b, op, fr_position_of_extreme(b, x, axis, op->row->combine, false), axes_of(op));
}

static fr_value extreme_and_position(fr_builder *b, fr_aten_op *op) {
  fr_aten_give(op, position_of_extreme(b, op));
  fr_axes axes = axes_of(op);
  return finish(b, op, fr_reduce(b, fr_self(op), axes, op->row->combine), axes);
}

// ---- Statistics and norms

enum { ROOT = 1, WITH_MEAN = 2 };

static fr_value variance(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  fr_axes axes = axes_of(op);
  fr_expr count = fr_size(b, 1);
  for (int k = 0; k < x->shape.rank; k++)
    if (fr_has_axis(axes, k)) count = fr_times(count, x->shape.dim[k]);
  fr_moments moments = fr_moments_of(b, x, axes);
  fr_value freedom = fr_shift(b, fr_size_as(b, count, x->dtype), -fr_arg_number(op, "correction"));
  freedom = fr_with_number(b, FR_MAX, freedom, 0);
  fr_value y = fr_div(b, fr_sum_of_squares(b, moments.deviations, axes), freedom);
  if (op->row->variant & WITH_MEAN) fr_aten_give(op, finish(b, op, moments.mean, axes));
  return finish(b, op, op->row->variant & ROOT ? fr_sqrt(b, y) : y, axes);
}

static fr_value vector_norm(fr_builder *b, fr_aten_op *op) {
  fr_axes axes = axes_of(op);
  fr_value norm = fr_vector_norm(b, summable(b, op), axes, fr_arg_number(op, "ord"));
  return fr_cast(b, finish(b, op, norm, axes), total_dtype(op));
}

static fr_value norm_of_slices(fr_builder *b, fr_aten_op *op) {
  int rank = fr_self(op)->shape.rank;
  bool is_whole = fr_arg_integer(op, "dim") == -1;
  fr_axes axes = fr_axis_range(0, rank) & ~(is_whole ? 0 : fr_arg_axes(op, "dim", rank));
  fr_value norm = fr_vector_norm(b, fr_self(op), axes, fr_arg_number(op, "pow"));
  return is_whole ? fr_as_scalar(b, norm) : norm;
}

// ---- Running forms

static fr_value running_log_sum_exp(fr_builder *b, fr_aten_op *op) {
  return fr_log_cumulative_sum_exp(b, fr_self(op), axis_of(op));
}

static fr_value running_total(fr_builder *b, fr_aten_op *op) {
  return fr_cast(b, fr_scan(b, summable(b, op), axis_of(op), op->row->combine), total_dtype(op));
}

// The position is the last one so far whose element was the running extreme.
static fr_value running_extreme(fr_builder *b, fr_aten_op *op) {
  int axis = axis_of(op);
  fr_value x = fr_self(op), extremes = fr_scan(b, x, axis, op->row->combine);
  fr_value is_record = fr_eq(b, x, extremes);
  is_record = fr_or(b, is_record, fr_is_nan(b, x));
  fr_value positions = fr_positions(b, x->shape.rank, axis, fr_dim(b, x, axis));
  fr_aten_give(op, fr_scan(b, fr_keep_where(b, is_record, positions, 0), axis, FR_COMBINE_MAX));
  return extremes;
}

static fr_value differences(fr_builder *b, fr_aten_op *op) {
  int axis = axis_of(op);
  fr_values pieces = {0};
  if (fr_has_arg(op, "prepend")) FR_PUSH(b->arena, &pieces, fr_arg_tensor(op, "prepend"));
  FR_PUSH(b->arena, &pieces, fr_self(op));
  if (fr_has_arg(op, "append")) FR_PUSH(b->arena, &pieces, fr_arg_tensor(op, "append"));
  int64_t times = fr_arg_integer(op, "n");
  if (times > FR_SMALL_TENSOR) return fr_reject(b, FR_UNSUPPORTED, "'n' is too large");
  fr_value x = times > 0 ? fr_concat(b, pieces.items, pieces.count, axis) : fr_self(op);
  for (int i = 0; i < times; i++) {
    fr_expr size = fr_dim(b, x, axis), count = fr_greatest(fr_minus(size, 1), 0);
    fr_value later = fr_span(b, x, axis, fr_minus(size, count), count);
    x = fr_binary(b, x->dtype == FR_BOOL ? FR_XOR : FR_SUB, later,
                  fr_span(b, x, axis, fr_size(b, 0), count));
  }
  return x;
}

#define LIFTS .lifts_scalar = true
#define TO_FLOAT .promotion = FR_ATEN_TO_FLOAT
#define ALONG "self, dim?, keepdim?"
#define VARIANCE(name, form)                                                                       \
  {name, "*self, correction|unbiased=1", .lower = variance, .variant = (form)},                    \
      {name ".dim", "*self, dim?, correction|unbiased=1, keepdim?", .lower = variance,             \
       .variant = (form)},                                                                         \
  {                                                                                                \
    name ".correction", "*self, dim?, correction=1, keepdim?", .lower = variance,                  \
        .variant = (form)                                                                          \
  }

const fr_aten_row fr_aten_reductions[] = {
    {"sum", "self, dtype?", .lower = total, .along = fr_sum},
    {"sum.dim_IntList", ALONG ", dtype?", .lower = total, .along = fr_sum},
    {"prims.sum", "inp, dim|dims?, dtype|output_dtype?", .lower = total, .along = fr_sum},
    {"nansum", ALONG ", dtype?", .lower = total, .along = sum_of_numbers},
    {"prod", "self, dtype?", .lower = total, .along = fr_product},
    {"prod.dim_int", ALONG ", dtype?", .lower = total, .along = fr_product},
    {"mean", "self, dtype?", .lower = total, .along = fr_mean},
    {"mean.dim", ALONG ", dtype?", .lower = total, .along = fr_mean},
    {"nanmean", ALONG ", dtype?", .lower = total, .along = mean_of_numbers},
    {"logsumexp special_logsumexp", "*" ALONG, .lower = reduce, .along = fr_log_sum_exp, TO_FLOAT},
    {"count_nonzero count_nonzero.dim_IntList", "self, dim?", .lower = reduce,
     .along = count_nonzero},
    {"hash_tensor", ALONG ", mode=0", .lower = reduce, .along = hash},
    {"trace", "self", .lower = trace},
    {"sum_to_size", "self, size", .lower = sum_to_size},
    {"all all.dim all.dims _is_all_true", ALONG, .lower = all_or_any, .along = fr_minimum},
    {"any any.dim any.dims _is_any_true", ALONG, .lower = all_or_any, .along = fr_maximum},

    {"max amax", ALONG, .lower = reduce, .along = fr_maximum},
    {"min amin", ALONG, .lower = reduce, .along = fr_minimum},
    {"aminmax _aminmax _aminmax.dim", ALONG, .lower = both_extremes},
    {"argmax", ALONG, .lower = position_of_extreme, .combine = FR_COMBINE_MAX, LIFTS},
    {"argmin", ALONG, .lower = position_of_extreme, .combine = FR_COMBINE_MIN, LIFTS},
    {"max.dim", "self, dim, keepdim?", .lower = extreme_and_position, .combine = FR_COMBINE_MAX,
     LIFTS},
    {"min.dim", "self, dim, keepdim?", .lower = extreme_and_position, .combine = FR_COMBINE_MIN,
     LIFTS},

    VARIANCE("var", 0),
    VARIANCE("std", ROOT),
    VARIANCE("var_mean", WITH_MEAN),
    VARIANCE("std_mean", ROOT | WITH_MEAN),
    {"prims.var", "*inp, dim|dims?, correction=1, output_dtype?", .lower = variance},
    {"linalg_vector_norm norm.Scalar norm.ScalarOpt_dim norm.ScalarOpt_dim_dtype",
     "self, ord|p=2, dim?, keepdim?, dtype?", .lower = vector_norm},
    {"norm.ScalarOpt_dtype", "self, ord|p=2, dtype", .lower = vector_norm},
    {"norm_except_dim", "*v, pow=2, dim=0", .lower = norm_of_slices},

    {"cumsum", "self, dim, dtype?", .lower = running_total, .combine = FR_COMBINE_ADD, LIFTS},
    {"cumprod", "self, dim, dtype?", .lower = running_total, .combine = FR_COMBINE_MUL, LIFTS},
    {"logcumsumexp _logcumsumexp", "*self, dim", .lower = running_log_sum_exp, LIFTS},
    {"cummax", "self, dim", .lower = running_extreme, .combine = FR_COMBINE_MAX, LIFTS},
    {"cummin", "self, dim", .lower = running_extreme, .combine = FR_COMBINE_MIN, LIFTS},
    {"diff", "*self, n=1, dim=-1, *prepend?, *append?", .lower = differences,
     .promotion = FR_ATEN_EXACT},
    {0},
};
