// losses.c: the loss functions of torch.nn. Each gives a loss for every element, which is then
// kept, averaged or summed.
#include "ops/losses.h"

#include "import/aten/arguments.h"
#include "ops/activations.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/norms.h"
#include "ops/reductions.h"
#include "ops/views.h"

#include <math.h>

typedef enum { KEEP, MEAN, SUM } reduction;

static fr_value sum_of_all(fr_builder *b, fr_value x) {
  return fr_as_scalar(b, fr_sum(b, x, fr_axis_range(0, x->shape.rank)));
}

static reduction reduction_of(const fr_aten_op *op) {
  bool is_named = fr_arg(op, "reduction").kind == FR_ATEN_STRING;
  return (reduction)(is_named ? fr_arg_choice(op, "reduction", "none|mean|sum")
                              : fr_arg_integer(op, "reduction"));
}

static fr_value reduce(fr_builder *b, const fr_aten_op *op, fr_value losses) {
  reduction how = reduction_of(op);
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

// Stirling's term is added for targets above 1.
static fr_value poisson_loss(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), k = target_of(op);
  bool is_log = fr_arg_flag(op, "log_input");
  fr_value rate = is_log ? fr_exp(b, x) : x;
  if (!is_log) x = fr_log(b, fr_shift(b, x, fr_arg_number(op, "eps")));
  fr_value losses = fr_sub(b, rate, fr_mul(b, k, x));
  if (!fr_arg_flag(op, "full")) return reduce(b, op, losses);
  fr_value term = fr_shift(b, k, 0.5);
  term = fr_shift(b, fr_sub(b, fr_mul(b, term, fr_log(b, k)), k), log(2 * M_PI) / 2);
  term = fr_fill_where(b, fr_with_number(b, FR_LE, k, 1), term, 0);
  return reduce(b, op, fr_add(b, losses, term));
}

// ---- Distances

static fr_axes last_axis(fr_value x) { return x->shape.rank ? fr_only_axis(x->shape.rank - 1) : 0; }

static fr_value sum_of_last(fr_builder *b, fr_value x) {
  return fr_drop_axes(b, fr_sum(b, x, last_axis(x)), last_axis(x));
}

static fr_value cosine_loss(fr_builder *b, fr_aten_op *op) {
  fr_value cosine = sum_of_last(b, fr_mul(b, fr_arg_at(op, 0), fr_arg_at(op, 1))), squares[2];
  for (int i = 0; i < 2; i++)
    squares[i] = fr_shift(b, sum_of_last(b, fr_square(b, fr_arg_at(op, i))), 1e-12);
  cosine = fr_div(b, cosine, fr_sqrt(b, fr_mul(b, squares[0], squares[1])));
  fr_value alike = fr_number_with(b, FR_SUB, 1, cosine);
  fr_value apart = fr_relu(b, fr_shift(b, cosine, -fr_arg_number(op, "margin")));
  apart = fr_keep_where(b, fr_with_number(b, FR_EQ, target_of(op), -1), apart, 0);
  return reduce(b, op, fr_select(b, fr_with_number(b, FR_EQ, target_of(op), 1), alike, apart));
}

static fr_value distance_between(fr_builder *b, const fr_aten_op *op, int first, int second) {
  fr_value gaps = fr_sub(b, fr_arg_at(op, first), fr_arg_at(op, second));
  gaps = fr_shift(b, gaps, fr_arg_number(op, "eps"));
  gaps = fr_vector_norm(b, gaps, last_axis(gaps), fr_arg_number(op, "p"));
  return fr_drop_axes(b, gaps, last_axis(gaps));
}

static fr_value triplet_loss(fr_builder *b, fr_aten_op *op) {
  fr_value near = distance_between(b, op, 0, 1), far = distance_between(b, op, 0, 2);
  if (fr_arg_flag(op, "swap")) far = fr_min(b, far, distance_between(b, op, 1, 2));
  near = fr_shift(b, near, fr_arg_number(op, "margin"));
  return reduce(b, op, fr_relu(b, fr_sub(b, near, far)));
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

// [samples, classes], from a tensor that may lack either axis.
static fr_value as_table(fr_builder *b, fr_value x) {
  return x->shape.rank == 2 ? x : fr_as_line(b, x, 2, 1);
}

static fr_value mean_margin(fr_builder *b, const fr_aten_op *op, fr_value margins) {
  margins = fr_as_line(b, fr_mean(b, margins, fr_only_axis(1)), 1, 0);
  bool is_single = target_of(op)->shape.rank < op->row->variant;
  return reduce(b, op, is_single ? fr_as_scalar(b, margins) : margins);
}

// For these two the variant is the rank of a batch of targets.
static fr_value multi_margin_loss(fr_builder *b, fr_aten_op *op) {
  fr_value x = as_table(b, fr_self(op)),
           target = fr_as_line(b, fr_arg_as(op, "target", FR_I64), 2, 0);
  fr_value margins = fr_sub(b, x, fr_take_along(b, x, 1, target));
  margins = fr_relu(b, fr_shift(b, margins, fr_arg_number(op, "margin")));
  if (fr_arg_number(op, "p") == 2) margins = fr_square(b, margins);
  if (fr_has_arg(op, "weight"))
    margins = fr_mul(b, margins, fr_take(b, fr_arg_as(op, "weight", x->dtype), 0, target));
  fr_value is_target = fr_eq(b, target, fr_positions(b, 1, 0, fr_dim(b, x, 1)));
  return mean_margin(b, op, fr_fill_where(b, is_target, margins, 0));
}

// Each sample lists its classes, up to the first negative number.
static fr_value multilabel_margin_loss(fr_builder *b, fr_aten_op *op) {
  fr_value x = as_table(b, fr_self(op)), target = as_table(b, fr_arg_as(op, "target", FR_I64));
  fr_value is_listed = fr_number_with(b, FR_LE, 0, fr_scan(b, target, 1, FR_COMBINE_MIN));
  fr_value scores = fr_take_along(b, x, 1, fr_keep_where(b, is_listed, target, 0));
  fr_value hits = fr_one_hot(b, fr_keep_where(b, is_listed, target, -1), 1, fr_dim(b, x, 1));
  fr_value is_target = fr_maximum(b, hits, fr_only_axis(2));
  fr_value margins = fr_insert_axis(b, fr_shift(b, x, 1), 2);
  margins = fr_relu(b, fr_sub(b, margins, fr_insert_axis(b, scores, 1)));
  margins = fr_keep_where(b, fr_insert_axis(b, is_listed, 1), margins, 0);
  fr_aten_give(op, fr_reshape(b, fr_cast(b, is_target, x->dtype), &target_of(op)->shape));
  return mean_margin(b, op, sum_of_last(b, fr_fill_where(b, is_target, margins, 0)));
}

// The weighted sum over the classes, which are axis 1, of -x.
static fr_value over_classes(fr_builder *b, const fr_aten_op *op, fr_value x) {
  x = fr_scale_and_bias(b, x, fr_per_channel(b, fr_arg_tensor(op, "weight"), x), NULL);
  return fr_neg(b, fr_drop_axes(b, fr_sum(b, x, fr_only_axis(1)), fr_only_axis(1)));
}

// The target holds classes, or a probability for each. The variant says whether the input is
// logits.
static fr_value likelihood_of(fr_builder *b, fr_aten_op *op, fr_value x) {
  fr_value target = target_of(op);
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
  if (reduction_of(op) != MEAN) return reduce(b, op, each.losses);
  return fr_div(b, sum_of_all(b, each.losses), total_weight);
}

static fr_value likelihood_loss(fr_builder *b, fr_aten_op *op) {
  return likelihood_of(b, op, fr_self(op));
}

// Its further results are gradients.
static fr_value linear_cross_entropy(fr_builder *b, fr_aten_op *op) {
  fr_value weights = fr_transpose_matrices(b, fr_arg_tensor(op, "linear_weight"));
  fr_value logits =
      fr_scaled_product(b, fr_self(op), weights, fr_arg_tensor(op, "linear_bias"), 1, 1);
  fr_value loss = fr_cast(b, likelihood_of(b, op, logits), op->dtype);
  return fr_aten_return(op, fr_aten_new_tensor(b, loss));
}

#define CHUNKED "torch_nn._linear_cross_entropy_batch_chunked"
#define LINEAR "*input, *linear_weight, target, *linear_bias?, weight?, "
#define CHUNKS "batch_chunk_size, acc_policy, acc_dtype"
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
    {"poisson_nll_loss", "*input, *target, log_input, full, eps, reduction", .lower = poisson_loss,
     .promotion = FR_ATEN_TO_FLOAT},
    {"cosine_embedding_loss", "*input1, *input2, target, margin=0, reduction=1",
     .lower = cosine_loss, .promotion = FR_ATEN_TO_FLOAT},
    {"triplet_margin_loss",
     "*anchor, *positive, *negative, margin=1, p=2, eps=1e-6, swap?, reduction=1",
     .lower = triplet_loss, .promotion = FR_ATEN_TO_FLOAT},
    {"multi_margin_loss", "*self, target, p=1, margin=1, weight?, reduction=1",
     .lower = multi_margin_loss, .variant = 1},
    {"multilabel_margin_loss multilabel_margin_loss_forward", "*self, target, reduction=1",
     .lower = multilabel_margin_loss, .variant = 2},
    {"kl_div", PAIR "reduction=1, log_target?", .lower = divergence},
    {"nll_loss nll_loss2d nll_loss_nd nll_loss_forward nll_loss2d_forward", CLASSES,
     .lower = likelihood_loss},
    {"cross_entropy_loss", CLASSES ", label_smoothing=0", .lower = likelihood_loss,
     .variant = true},
    {CHUNKED,
     LINEAR "reduction, ignore_index, label_smoothing, " CHUNKS ", allow_retain_graph, "
            "compute_input_grad, compute_linear_weight_grad, compute_linear_bias_grad",
     .lower = linear_cross_entropy, .variant = true},
    {CHUNKED "_no_reduction", LINEAR "ignore_index, " CHUNKS ", reduction=none",
     .lower = linear_cross_entropy, .variant = true},
    {0},
};
