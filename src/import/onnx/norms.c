// norms.c: ONNX's softmaxes and normalisations, and the losses that build on them.
#include "ops/norms.h"

#include "import/onnx/table.h"
#include "ops/arithmetic.h"
#include "ops/losses.h"
#include "ops/reductions.h"

static fr_value input(const fr_call *call) { return fr_get_tensor(call, "X"); }
static int axis_of(const fr_call *call) {
  return fr_get_axis(call, "axis", input(call)->shape.rank);
}
static double epsilon(const fr_call *call) { return fr_get_number(call, "epsilon"); }

static fr_axes axes_from_axis(const fr_call *call) {
  return fr_axis_range(axis_of(call), input(call)->shape.rank);
}

// Before opset 13 the axis and all after it count as one.
static fr_value softmax(fr_builder *b, fr_call *call) {
  fr_axes axes = call->version < 13 ? axes_from_axis(call) : fr_only_axis(axis_of(call));
  return call->row->along(b, input(call), axes);
}

static fr_value hardmax(fr_builder *b, fr_call *call) {
  fr_value x = input(call);
  int axis = axis_of(call);
  fr_value rows = call->version < 13 ? fr_merge_axes(b, x, axis, x->shape.rank) : x;
  fr_value first = fr_position_of_extreme(b, rows, axis, FR_COMBINE_MAX, false);
  fr_value positions = fr_positions(b, rows->shape.rank, axis, fr_dim(b, rows, axis));
  return fr_reshape(b, fr_cast(b, fr_eq(b, first, positions), x->dtype), &x->shape);
}

// The input in the type to compute in: the op's `stash_type`, but never a narrower one than its
// own.
static fr_value stashed(fr_builder *b, const fr_call *call) {
  fr_value x = input(call);
  bool is_double = fr_get_onnx_dtype(call, "stash_type", FR_F32) == FR_F64;
  return fr_need_float(b, x) ? fr_cast(b, x, is_double ? FR_F64 : fr_compute_dtype(x->dtype))
                             : b->poison;
}

static fr_value layer_norm(fr_builder *b, fr_call *call) {
  fr_moments moments = fr_moments_of(b, stashed(b, call), axes_from_axis(call));
  fr_value spread = fr_spread(b, moments.variance, epsilon(call));
  fr_dtype stash = fr_get_onnx_dtype(call, "stash_type", FR_F32);
  if (fr_wants(call, 1)) fr_give(call, 1, fr_cast(b, moments.mean, stash));
  if (fr_wants(call, 2)) fr_give(call, 2, fr_cast(b, fr_reciprocal(b, spread), stash));
  fr_value y = fr_div(b, moments.deviations, spread);
  y = fr_scale_and_bias(b, y, fr_get_tensor(call, "Scale"), fr_get_tensor(call, "B"));
  return fr_cast(b, y, input(call)->dtype);
}

static fr_value rms_norm(fr_builder *b, fr_call *call) {
  fr_value scale = fr_get_tensor(call, "scale");
  fr_value y = fr_rms_normalize(b, stashed(b, call), axes_from_axis(call), epsilon(call));
  return fr_cast(b, fr_scale_and_bias(b, y, scale, NULL), scale->dtype);
}

static fr_value scale_channels(fr_builder *b, const fr_call *call, fr_value y) {
  fr_value scale = fr_per_channel(b, fr_get_tensor(call, "scale"), y);
  return fr_scale_and_bias(b, y, scale, fr_per_channel(b, fr_get_tensor(call, "B"), y));
}

static fr_value instance_norm(fr_builder *b, fr_call *call) {
  fr_value x = input(call);
  return scale_channels(b, call,
                        fr_standardize(b, x, fr_axis_range(2, x->shape.rank), epsilon(call)));
}

// At opset 18 the weights are per group, and later per channel.
static fr_value group_norm(fr_builder *b, fr_call *call) {
  fr_value x = input(call);
  fr_expr groups = fr_get_size(call, "num_groups");
  fr_value y = fr_group_standardize(b, stashed(b, call), groups, epsilon(call));
  if (call->version < 21) y = fr_split_axis(b, y, 1, groups);
  return fr_cast(b, fr_reshape(b, scale_channels(b, call, y), &x->shape), x->dtype);
}

static fr_value running_average(fr_builder *b, const fr_call *call, fr_value old, fr_value new) {
  double momentum = fr_get_number(call, "momentum");
  fr_value kept = fr_scale(b, old, momentum);
  return fr_add(b, kept, fr_scale(b, fr_cast(b, new, old->dtype), 1 - momentum));
}

static fr_value batch_norm(fr_builder *b, fr_call *call) {
  fr_value x = input(call), mean = fr_get_tensor(call, "mean"),
           variance = fr_get_tensor(call, "var");
  if (call->version < 14 && (fr_wants(call, 1) || fr_wants(call, 2)))
    return fr_reject(b, FR_UNSUPPORTED, "training mode is supported only from opset 14 on");
  if (fr_get_flag(call, "training_mode")) {
    fr_moments moments = fr_moments_of(b, x, fr_axis_range(0, x->shape.rank) & ~fr_only_axis(1));
    fr_value new_mean = fr_as_line(b, moments.mean, 1, 0);
    fr_value new_variance = fr_as_line(b, moments.variance, 1, 0);
    fr_give(call, 1, running_average(b, call, mean, new_mean));
    fr_give(call, 2, running_average(b, call, variance, new_variance));
    mean = new_mean;
    variance = new_variance;
  }
  return fr_batch_norm(b, x, mean, variance, fr_get_tensor(call, "scale"), fr_get_tensor(call, "B"),
                       epsilon(call));
}

static fr_value mean_variance_norm(fr_builder *b, fr_call *call) {
  int rank = input(call)->shape.rank;
  fr_expr usual[] = {fr_size(b, 0), fr_size(b, 2), fr_size(b, 3)};
  fr_sizes listed = fr_has(call, "axes") ? fr_get_sizes(call, "axes") : (fr_sizes){usual, 3};
  fr_axes axes;
  if (!fr_known_axes(fr_normal_axes(b, listed, rank), &axes))
    return fr_reject(b, FR_UNSUPPORTED, "'axes' must be known at compile time");
  fr_moments moments = fr_moments_of(b, input(call), axes ? axes : fr_axis_range(0, rank));
  return fr_div(b, moments.deviations, fr_shift(b, fr_sqrt(b, moments.variance), epsilon(call)));
}

// Where the norm is 0, so is the result.
static fr_value lp_normalize(fr_builder *b, fr_call *call) {
  fr_value norm = fr_lp_norm(b, input(call), fr_only_axis(axis_of(call)), fr_get_number(call, "p"));
  return fr_div(b, input(call), fr_fill_where(b, fr_with_number(b, FR_EQ, norm, 0), norm, 1));
}

static fr_value local_response_norm(fr_builder *b, fr_call *call) {
  fr_expr others = fr_minus(fr_checked_size(b, fr_get_size(call, "size")), 1);
  fr_expr before = fr_over(others, 2);
  return fr_local_response_norm(b, input(call), before, fr_minus(others, before),
                                fr_get_number(call, "bias"), fr_get_number(call, "alpha"),
                                fr_get_number(call, "beta"));
}

// ---- Losses

static fr_value loss_of(fr_builder *b, const fr_call *call, fr_value log_probabilities) {
  enum { NONE, SUM, MEAN };
  fr_expr ignored = fr_has(call, "ignore_index") ? fr_get_size(call, "ignore_index") : NULL;
  fr_class_losses each = fr_likelihood_losses(b, log_probabilities, fr_get_tensor(call, "target"),
                                              fr_get_tensor(call, "weight"), ignored);
  int reduction = fr_get_choice(call, "reduction", "none|sum|mean");
  if (reduction == NONE) return each.losses;
  fr_axes all = fr_axis_range(0, each.losses->shape.rank);
  fr_value total = fr_sum(b, each.losses, all);
  if (reduction == MEAN) total = fr_div(b, total, fr_sum(b, each.weights, all));
  return fr_as_scalar(b, total);
}

static fr_value likelihood_loss(fr_builder *b, fr_call *call) {
  return loss_of(b, call, input(call));
}

static fr_value cross_entropy_loss(fr_builder *b, fr_call *call) {
  if (!fr_need_rank(b, input(call), 2, FR_MAX_RANK, "the input")) return b->poison;
  fr_value log_probabilities = fr_log_softmax(b, input(call), fr_only_axis(1));
  fr_give(call, 1, log_probabilities);
  return loss_of(b, call, log_probabilities);
}

#define LOSS "X, target, weight?; ignore_index?, reduction=mean"

const fr_row fr_onnx_norms[] = {
    {"BatchNormalization", 7,
     "X, scale, B, mean, var; epsilon=1e-5, momentum=0.9, training_mode=0, spatial?",
     .lower = batch_norm, .widens = true},
    {"GroupNormalization", 18, "X, scale, B; num_groups, epsilon=1e-5, stash_type?",
     .lower = group_norm},
    {"Hardmax", 1, "X; axis=1", .lower = hardmax},
    {"Hardmax", 13, "X; axis=-1", .lower = hardmax},
    {"InstanceNormalization", 1, "X, scale, B; epsilon=1e-5", .lower = instance_norm,
     .widens = true},
    {"LRN", 1, "X; size, alpha=1e-4, beta=0.75, bias=1", .lower = local_response_norm,
     .widens = true},
    {"LayerNormalization", 1, "X, Scale, B?; axis=-1, epsilon=1e-5, stash_type?",
     .lower = layer_norm},
    {"LogSoftmax", 1, "X; axis=1", .lower = softmax, .along = fr_log_softmax, .widens = true},
    {"LogSoftmax", 13, "X; axis=-1", .lower = softmax, .along = fr_log_softmax, .widens = true},
    {"LpNormalization", 1, "X; axis=-1, p=2", .lower = lp_normalize, .widens = true},
    {"MeanVarianceNormalization", 9, "X; axes?, epsilon=1e-9", .lower = mean_variance_norm,
     .widens = true},
    {"NegativeLogLikelihoodLoss", 12, LOSS, .lower = likelihood_loss, .widens = true},
    {"RMSNormalization", 23, "X, scale; axis=-1, epsilon=1e-5, stash_type?", .lower = rms_norm},
    {"Softmax", 1, "X; axis=1", .lower = softmax, .along = fr_softmax, .widens = true},
    {"Softmax", 13, "X; axis=-1", .lower = softmax, .along = fr_softmax, .widens = true},
    {"SoftmaxCrossEntropyLoss", 12, LOSS, .lower = cross_entropy_loss, .widens = true},
    {0},
};
