// norms.c: PyTorch's softmaxes and normalisations.
#include "ops/norms.h"

#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"
#include "ops/reductions.h"

#include <float.h>
#include <math.h>

static double epsilon(const fr_aten_op *op) { return fr_arg_number(op, "eps"); }

// ---- Softmax

// A row of nothing but -inf gives zeros.
static fr_value safe_softmax(fr_builder *b, fr_value x, fr_axes axes) {
  fr_value is_empty = fr_minimum(b, fr_with_number(b, FR_EQ, x, -INFINITY), axes);
  return fr_fill_where(b, is_empty, fr_softmax(b, x, axes), 0);
}

static fr_value softmax(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  fr_dtype dtype = fr_arg_dtype(op, "dtype", fr_arg_flag(op, "half_to_float") ? FR_F32 : x->dtype);
  x = fr_cast(b, fr_cast(b, x, dtype), fr_compute_dtype(dtype));
  return fr_cast(b, op->row->along(b, x, fr_arg_axes(op, "dim", x->shape.rank)), dtype);
}

// ---- Normalisations

static fr_axes last_axes(fr_builder *b, const fr_aten_op *op) {
  int rank = fr_self(op)->shape.rank, count = fr_arg_sizes(op, "normalized_shape").count;
  return fr_need_rank(b, fr_self(op), count, FR_MAX_RANK, "the input")
             ? fr_axis_range(rank - count, rank)
             : 0;
}

static fr_value layer_norm(fr_builder *b, fr_aten_op *op) {
  fr_moments moments = fr_moments_of(b, fr_self(op), last_axes(b, op));
  fr_value spread = fr_spread(b, moments.variance, epsilon(op));
  fr_value y = fr_div(b, moments.deviations, spread), scale = fr_arg_tensor(op, "weight");
  y = fr_scale_and_bias(b, y, scale, fr_arg_tensor(op, "bias"));
  fr_aten_give(op, moments.mean);
  fr_aten_give(op, fr_reciprocal(b, spread));
  return y;
}

static fr_value rms_norm(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  double small = fr_has_arg(op, "eps") ? epsilon(op)
                 : x->dtype == FR_F64  ? DBL_EPSILON
                                       : FLT_EPSILON;
  fr_value y = fr_rms_normalize(b, x, last_axes(b, op), small);
  return fr_scale_and_bias(b, y, fr_arg_tensor(op, "weight"), NULL);
}

static fr_value scale_channels(fr_builder *b, const fr_aten_op *op, fr_value y) {
  fr_value scale = fr_per_channel(b, fr_arg_tensor(op, "weight"), y);
  return fr_scale_and_bias(b, y, scale, fr_per_channel(b, fr_arg_tensor(op, "bias"), y));
}

// The mean and the reciprocal spread, without the axes that they were taken over.
static void give_moments(fr_builder *b, fr_aten_op *op, fr_value x, fr_axes axes) {
  fr_moments moments = fr_moments_of(b, x, axes);
  fr_aten_give(op, fr_drop_axes(b, moments.mean, axes));
  fr_aten_give(
      op, fr_drop_axes(b, fr_reciprocal(b, fr_spread(b, moments.variance, epsilon(op))), axes));
}

static fr_value group_norm(fr_builder *b, fr_aten_op *op) {
  fr_expr groups = fr_arg_size(op, "num_groups");
  fr_value y = scale_channels(b, op, fr_group_standardize(b, fr_self(op), groups, epsilon(op)));
  fr_value grouped = fr_split_axis(b, fr_self(op), 1, groups);
  give_moments(b, op, grouped, fr_axis_range(2, grouped->shape.rank));
  return y;
}

static void give_nothing(fr_builder *b, fr_aten_op *op, fr_dtype dtype) {
  fr_aten_give(op, fr_broadcast(b, fr_integer(b, dtype, 0), &(fr_shape){1, {fr_size(b, 0)}}));
}

static fr_value with_running_statistics(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), mean = fr_arg_tensor(op, "running_mean");
  fr_value variance = fr_arg_tensor(op, "running_var");
  if (!mean || !variance) return fr_reject(b, FR_INVALID, "its running statistics are missing");
  fr_value scale =
      fr_has_arg(op, "weight") ? fr_arg_tensor(op, "weight") : fr_number(b, x->dtype, 1);
  fr_value bias = fr_has_arg(op, "bias") ? fr_arg_tensor(op, "bias") : fr_number(b, x->dtype, 0);
  give_nothing(b, op, x->dtype);
  give_nothing(b, op, x->dtype);
  return fr_batch_norm(b, x, mean, variance, scale, bias, epsilon(op));
}

enum { PER_SAMPLE = 1, GIVES_RUNNING = 2, ALWAYS_TRAINS = 4 }; // variants of a batch norm

// The running variance follows the unbiased one.
static void update_running(fr_builder *b, fr_aten_op *op, fr_axes axes) {
  static const char *const names[] = {"running_mean", "running_var"};
  fr_value x = fr_self(op);
  fr_moments moments = fr_moments_of(b, x, axes);
  fr_expr count = fr_size_of_axes(b->pool, &x->shape, 2, x->shape.rank);
  if (fr_has_axis(axes, 0)) count = fr_times(count, fr_dim(b, x, 0));
  fr_value seen[] = {moments.mean, fr_sum_of_squares(b, moments.deviations, axes)};
  seen[1] = fr_div(b, seen[1], fr_size_as(b, fr_minus(count, 1), x->dtype));
  double momentum = fr_arg_number(op, "momentum");
  for (int i = 0; i < 2; i++) {
    fr_aten_value running = fr_arg(op, names[i]);
    if (running.kind != FR_ATEN_TENSOR) continue;
    fr_value old = fr_aten_read(b, running),
             kept = fr_scale(b, fr_cast(b, old, x->dtype), 1 - momentum);
    fr_value next = fr_as_line(b, fr_mean(b, seen[i], fr_only_axis(0)), 1, 0);
    next = fr_cast(b, fr_add(b, kept, fr_scale(b, next, momentum)), old->dtype);
    if (op->row->variant & GIVES_RUNNING)
      fr_aten_give(op, next);
    else
      fr_aten_write(b, running.tensor, next);
  }
}

static fr_value batch_norm(fr_builder *b, fr_aten_op *op) {
  if (fr_self(op)->shape.rank == 1 && fr_is_empty(&fr_self(op)->shape)) return fr_self(op);
  if (!fr_arg_flag(op, "training") && !(op->row->variant & ALWAYS_TRAINS))
    return with_running_statistics(b, op);
  fr_value x = fr_self(op);
  fr_axes axes =
      fr_axis_range(2, x->shape.rank) | (op->row->variant & PER_SAMPLE ? 0 : fr_only_axis(0));
  fr_value y = scale_channels(b, op, fr_standardize(b, x, axes, epsilon(op)));
  give_moments(b, op, x, axes);
  if (op->row->variant & ALWAYS_TRAINS) give_nothing(b, op, FR_U8);
  update_running(b, op, axes);
  return y;
}

static fr_value weight_norm(fr_builder *b, fr_aten_op *op) {
  fr_value v = fr_self(op);
  fr_axes axes = fr_axis_range(0, v->shape.rank);
  if (fr_arg_integer(op, "dim") != -1) axes &= ~fr_arg_axes(op, "dim", v->shape.rank);
  fr_value norm = fr_l2_norm(b, v, axes);
  fr_aten_give(op, norm);
  return fr_mul(b, v, fr_div(b, fr_arg_tensor(op, "g"), norm));
}

// Scales down each slice along `dim` whose norm is too large.
static fr_value limit_norms(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  fr_axes axes = fr_axis_range(0, x->shape.rank) & ~fr_arg_axes(op, "dim", x->shape.rank);
  double limit = fr_arg_number(op, "maxnorm");
  fr_value norm = fr_vector_norm(b, x, axes, fr_arg_number(op, "p"));
  fr_value factor = fr_number_with(b, FR_DIV, limit, fr_shift(b, norm, 1e-7));
  return fr_mul(b, x, fr_keep_where(b, fr_number_with(b, FR_LT, limit, norm), factor, 1));
}

// The same for the rows of a table that the indices name.
static fr_value limit_row_norms(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), indices = fr_as_line(b, fr_arg_tensor(op, "indices"), 2, 0);
  fr_value rows = fr_take(b, limit_norms(b, op), 0, fr_as_line(b, indices, 1, 0));
  return fr_put_along(b, x, 0, fr_broadcast(b, indices, &rows->shape), rows, FR_COMBINE_REPLACE);
}

#define AFFINE "*input, weight?, bias?, "
#define RUNNING AFFINE "running_mean?, running_var?, "

const fr_aten_row fr_aten_norms[] = {
    {"softmax.int special_softmax", "self, dim, dtype?", .lower = softmax, .along = fr_softmax},
    {"_softmax", "self, dim, half_to_float", .lower = softmax, .along = fr_softmax},
    {"_safe_softmax", "self, dim, dtype?", .lower = softmax, .along = safe_softmax},
    {"log_softmax.int special_log_softmax", "self, dim, dtype?", .lower = softmax,
     .along = fr_log_softmax},
    {"_log_softmax", "self, dim, half_to_float", .lower = softmax, .along = fr_log_softmax},

    {"layer_norm native_layer_norm",
     "*input, normalized_shape, weight?, bias?, eps=1e-5, cudnn_enable?", .lower = layer_norm},
    {"rms_norm _fused_rms_norm", "*input, normalized_shape, weight?, eps?", .lower = rms_norm},
    {"group_norm", "*input, num_groups, weight?, bias?, eps=1e-5, cudnn_enabled?",
     .lower = group_norm},
    {"native_group_norm", AFFINE "N, C, HxW, num_groups|group, eps", .lower = group_norm},
    {"batch_norm native_batch_norm _native_batch_norm_legit",
     RUNNING "training, momentum, eps, cudnn_enabled?", .lower = batch_norm},
    {"_native_batch_norm_legit.no_stats", AFFINE "training, momentum, eps", .lower = batch_norm},
    {"_native_batch_norm_legit_no_training _batch_norm_no_update", RUNNING "momentum, eps",
     .lower = batch_norm},
    {"instance_norm", RUNNING "training|use_input_stats, momentum, eps, cudnn_enabled",
     .lower = batch_norm, .variant = PER_SAMPLE},
    {"_native_batch_norm_legit_functional", RUNNING "training, momentum, eps", .lower = batch_norm,
     .variant = GIVES_RUNNING},
    {"_batch_norm_with_update", RUNNING "momentum, eps", .lower = batch_norm,
     .variant = ALWAYS_TRAINS},
    {"_batch_norm_with_update_functional", RUNNING "momentum, eps", .lower = batch_norm,
     .variant = ALWAYS_TRAINS | GIVES_RUNNING},
    {"_weight_norm _weight_norm_interface", "*v, *g, dim=0", .lower = weight_norm},
    {"renorm", "*self, p, dim, maxnorm", .lower = limit_norms},
    {"embedding_renorm", "*self, indices, maxnorm|max_norm, p|norm_type, dim=0",
     .lower = limit_row_norms},
    {0},
};
