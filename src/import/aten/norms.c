// norms.c: PyTorch's softmaxes and normalisations.
#include "ops/norms.h"

#include "import/aten/arguments.h"
#include "ops/arithmetic.h"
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

static fr_value with_running_statistics(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), mean = fr_arg_tensor(op, "running_mean");
  fr_value variance = fr_arg_tensor(op, "running_var");
  if (!mean || !variance) return fr_reject(b, FR_INVALID, "its running statistics are missing");
  fr_value scale =
      fr_has_arg(op, "weight") ? fr_arg_tensor(op, "weight") : fr_number(b, x->dtype, 1);
  fr_value bias = fr_has_arg(op, "bias") ? fr_arg_tensor(op, "bias") : fr_number(b, x->dtype, 0);
  fr_value nothing = fr_broadcast(b, fr_number(b, x->dtype, 0), &(fr_shape){1, {fr_size(b, 0)}});
  fr_aten_give(op, nothing);
  fr_aten_give(op, nothing);
  return fr_batch_norm(b, x, mean, variance, scale, bias, epsilon(op));
}

// The variant says whether each sample has statistics of its own.
static fr_value batch_norm(fr_builder *b, fr_aten_op *op) {
  if (!fr_arg_flag(op, "training")) return with_running_statistics(b, op);
  if (fr_has_arg(op, "running_mean"))
    return fr_reject(b, FR_UNSUPPORTED,
                     "it updates its running statistics; call eval() before exporting");
  fr_value x = fr_self(op);
  fr_axes axes = fr_axis_range(2, x->shape.rank) | (op->row->variant ? 0 : fr_only_axis(0));
  fr_value y = scale_channels(b, op, fr_standardize(b, x, axes, epsilon(op)));
  give_moments(b, op, x, axes);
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
    {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional",
     RUNNING "training, momentum, eps, cudnn_enabled?", .lower = batch_norm},
    {"_native_batch_norm_legit.no_stats", AFFINE "training, momentum, eps", .lower = batch_norm},
    {"_native_batch_norm_legit_no_training _batch_norm_no_update", RUNNING "momentum, eps",
     .lower = batch_norm},
    {"instance_norm", RUNNING "training|use_input_stats, momentum, eps, cudnn_enabled",
     .lower = batch_norm, .variant = true},
    {"_weight_norm _weight_norm_interface", "*v, *g, dim=0", .lower = weight_norm},
    {"renorm", "*self, p, dim, maxnorm", .lower = limit_norms},
    {0},
};
