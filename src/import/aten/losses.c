// losses.c: the loss functions of torch.nn. Each gives a loss for every element, which is then
// kept, averaged or summed.
#include "ops/losses.h"

#include "import/aten/arguments.h"
#include "ops/activations.h"
#include "ops/norms.h"
#include "ops/reductions.h"

typedef enum { KEEP, MEAN, SUM } reduction;

static fr_value sum_of_all(fr_builder *b, fr_value x) {
  return fr_as_scalar(b, fr_sum(b, x, fr_axis_range(0, x->shape.rank)));
}

static fr_value reduce(fr_builder *b, const fr_aten_op *op, fr_value losses) {
  int64_t how = fr_arg_integer(op, "reduction");
  if (how == KEEP) return losses;
  return how == SUM ? sum_of_all(b, losses)
                    : fr_as_scalar(b, fr_mean(b, losses, fr_axis_range(0, losses->shape.rank)));
}

static fr_value weigh(fr_builder *b, const fr_aten_op *op, fr_value losses) {
  return fr_scale_and_bias(b, losses, fr_arg_tensor(op, "weight"), NULL);
}

static fr_value target_of(const fr_aten_op *op) { return fr_arg_tensor(op, "target"); }
static fr_value error_of(fr_builder *b, const fr_aten_op *op) {
  return fr_sub(b, fr_self(op), target_of(op));
}

// ---- Regression

static fr_value error_loss(fr_builder *b, fr_aten_op *op) {
  return reduce(b, op, op->row->unary(b, error_of(b, op)));
}

// The variant says whether it is Huber's, which is the smooth one times its limit.
static fr_value smooth_loss(fr_builder *b, fr_aten_op *op) {
  double limit = fr_arg_number(op, "beta");
  fr_value error = fr_abs(b, error_of(b, op)), far = fr_shift(b, error, -limit / 2);
  fr_value near = fr_scale(b, fr_square(b, error), 0.5 / limit);
  fr_value losses = fr_select(b, fr_with_number(b, FR_LT, error, limit), near, far);
  return reduce(b, op, fr_scale(b, losses, op->row->variant ? limit : 1));
}

// ---- Two classes

static fr_value mix_by_target(fr_builder *b, const fr_aten_op *op, fr_value if_one,
                              fr_value if_zero) {
  fr_value first = fr_mul(b, target_of(op), if_one);
  return fr_add(b, first, fr_mul(b, fr_number_with(b, FR_SUB, 1, target_of(op)), if_zero));
}

static fr_value binary_cross_entropy(fr_builder *b, fr_aten_op *op) {
  enum { LEAST_LOG = -100 };
  fr_value x = fr_self(op), if_one = fr_with_number(b, FR_MAX, fr_log(b, x), LEAST_LOG);
  fr_value if_zero = fr_with_number(b, FR_MAX, fr_unary(b, FR_LOG1P, fr_neg(b, x)), LEAST_LOG);
  return reduce(b, op, weigh(b, op, fr_neg(b, mix_by_target(b, op, if_one, if_zero))));
}

static fr_value binary_cross_entropy_of_logits(fr_builder *b, fr_aten_op *op) {
  fr_value if_one = fr_softplus(b, fr_neg(b, fr_self(op)));
  if_one = fr_scale_and_bias(b, if_one, fr_arg_tensor(op, "pos_weight"), NULL);
  return reduce(b, op, weigh(b, op, mix_by_target(b, op, if_one, fr_softplus(b, fr_self(op)))));
}

static fr_value soft_margin_loss(fr_builder *b, fr_aten_op *op) {
  return reduce(b, op, fr_softplus(b, fr_neg(b, fr_mul(b, fr_self(op), target_of(op)))));
}

static fr_value margin_ranking_loss(fr_builder *b, fr_aten_op *op) {
  fr_value lag = fr_mul(b, target_of(op), fr_sub(b, fr_arg_at(op, 1), fr_arg_at(op, 0)));
  return reduce(b, op, fr_relu(b, fr_shift(b, lag, fr_arg_number(op, "margin"))));
}

static fr_value hinge_loss(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op),
           apart = fr_relu(b, fr_number_with(b, FR_SUB, fr_arg_number(op, "margin"), x));
  apart = fr_fill_where(b, fr_with_number(b, FR_EQ, target_of(op), 1), apart, 0);
  return reduce(
      b, op, fr_add(b, apart, fr_fill_where(b, fr_with_number(b, FR_EQ, target_of(op), -1), x, 0)));
}

// ---- Many classes

static fr_value divergence(fr_builder *b, fr_aten_op *op) {
  bool is_log = fr_arg_flag(op, "log_target");
  fr_value target = target_of(op), p = is_log ? fr_exp(b, target) : target;
  fr_value log_p =
      is_log ? target : fr_fill_where(b, fr_with_number(b, FR_EQ, p, 0), fr_log(b, p), 0);
  return reduce(b, op, fr_mul(b, p, fr_sub(b, log_p, fr_self(op))));
}

// The weighted sum over the classes, which are axis 1, of -x.
static fr_value over_classes(fr_builder *b, const fr_aten_op *op, fr_value x) {
  x = fr_scale_and_bias(b, x, fr_per_channel(b, fr_arg_tensor(op, "weight"), x), NULL);
  return fr_neg(b, fr_drop_axes(b, fr_sum(b, x, fr_only_axis(1)), fr_only_axis(1)));
}

// The target holds classes, or a probability for each. The variant says whether the input is
// logits.
static fr_value likelihood_loss(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), target = target_of(op);
  bool is_single = x->shape.rank == 1, has_probabilities = fr_is_float(target->dtype);
  if (is_single) x = fr_insert_axis(b, x, 0);
  if (is_single)
    target = has_probabilities ? fr_insert_axis(b, target, 0) : fr_as_line(b, target, 1, 0);
  if (!fr_need_rank(b, x, 2, FR_MAX_RANK, "the input")) return b->poison;
  if (op->row->variant) x = fr_log_softmax(b, x, fr_only_axis(1));
  fr_class_losses each = {0};
  if (has_probabilities)
    each.losses = over_classes(b, op, fr_mul(b, x, fr_cast(b, target, x->dtype)));
  else
    each = fr_likelihood_losses(b, x, target, fr_arg_as(op, "weight", x->dtype),
                                fr_arg_size(op, "ignore_index"));
  double smoothing = fr_has_arg(op, "label_smoothing") ? fr_arg_number(op, "label_smoothing") : 0;
  if (smoothing != 0) {
    fr_value spread = fr_scale(b, over_classes(b, op, x), smoothing);
    spread = fr_div(b, spread, fr_size_as(b, x->shape.dim[1], x->dtype));
    if (each.counts) spread = fr_keep_where(b, each.counts, spread, 0);
    each.losses = fr_add(b, fr_scale(b, each.losses, 1 - smoothing), spread);
  }
  if (is_single) each.losses = fr_as_scalar(b, each.losses);
  if (!each.weights) return reduce(b, op, each.losses);
  fr_value total_weight = sum_of_all(b, each.weights);
  fr_aten_give(op, total_weight);
  if (fr_arg_integer(op, "reduction") != MEAN) return reduce(b, op, each.losses);
  return fr_div(b, sum_of_all(b, each.losses), total_weight);
}

#define PAIR "*self, *target, "
#define CLASSES "*self, target, weight?, reduction=1, ignore_index=-100"

const fr_aten_row fr_aten_losses[] = {
    {"mse_loss", PAIR "reduction=1", .lower = error_loss, .unary = fr_square},
    {"l1_loss", PAIR "reduction=1", .lower = error_loss, .unary = fr_abs},
    {"smooth_l1_loss", PAIR "reduction=1, beta=1", .lower = smooth_loss},
    {"huber_loss", PAIR "reduction=1, beta|delta=1", .lower = smooth_loss, .variant = true},
    {"binary_cross_entropy", PAIR "weight?, reduction=1", .lower = binary_cross_entropy},
    {"binary_cross_entropy_with_logits", PAIR "weight?, pos_weight?, reduction=1",
     .lower = binary_cross_entropy_of_logits},
    {"soft_margin_loss", PAIR "reduction=1", .lower = soft_margin_loss},
    {"margin_ranking_loss", "*input1, *input2, *target, margin=0, reduction=1",
     .lower = margin_ranking_loss, .promotion = FR_ATEN_TO_FLOAT},
    {"hinge_embedding_loss", PAIR "margin=1, reduction=1", .lower = hinge_loss},
    {"kl_div", PAIR "reduction=1, log_target?", .lower = divergence},
    {"nll_loss nll_loss2d nll_loss_nd nll_loss_forward nll_loss2d_forward", CLASSES,
     .lower = likelihood_loss},
    {"cross_entropy_loss", CLASSES ", label_smoothing=0", .lower = likelihood_loss,
     .variant = true},
    {0},
};
