// losses.c: an ignored target reads class 0, so that it stays in bounds.
#include "ops/losses.h"

#include "ops/arithmetic.h"
#include "ops/indexing.h"

fr_class_losses fr_likelihood_losses(fr_builder *b, fr_value log_probabilities, fr_value targets,
                                     fr_value class_weights, fr_expr ignored) {
  fr_class_losses each = {b->poison, b->poison, b->poison};
  if (!fr_need_rank(b, log_probabilities, 2, FR_MAX_RANK, "the input")) return each;
  targets = fr_cast(b, targets, FR_I64);
  each.counts = ignored ? fr_not(b, fr_eq(b, targets, fr_size_scalar(b, ignored)))
                        : fr_broadcast(b, fr_integer(b, FR_BOOL, true), &targets->shape);
  targets = fr_keep_where(b, each.counts, targets, 0);
  fr_value picked = fr_take_along(b, log_probabilities, 1, fr_insert_axis(b, targets, 1));
  picked = fr_drop_axes(b, picked, fr_only_axis(1));
  fr_value weights =
      class_weights ? fr_take(b, class_weights, 0, targets) : fr_number(b, picked->dtype, 1);
  each.losses = fr_keep_where(b, each.counts, fr_neg(b, fr_mul(b, picked, weights)), 0);
  each.weights = fr_keep_where(b, each.counts, weights, 0);
  return each;
}
