// reductions.h: sums and their kin. The reduced axes stay, with size 1.
#ifndef FR_OPS_REDUCTIONS_H
#define FR_OPS_REDUCTIONS_H

#include "ops/shapes.h"

typedef fr_value fr_reduction(fr_builder *b, fr_value x, fr_axes axes);

fr_value fr_sum(fr_builder *b, fr_value x, fr_axes axes);
fr_value fr_product(fr_builder *b, fr_value x, fr_axes axes);
fr_value fr_minimum(fr_builder *b, fr_value x, fr_axes axes);
fr_value fr_maximum(fr_builder *b, fr_value x, fr_axes axes);
fr_value fr_mean(fr_builder *b, fr_value x, fr_axes axes);
fr_value fr_sum_of_squares(fr_builder *b, fr_value x, fr_axes axes);
fr_value fr_l1_norm(fr_builder *b, fr_value x, fr_axes axes);
fr_value fr_l2_norm(fr_builder *b, fr_value x, fr_axes axes);
fr_value fr_lp_norm(fr_builder *b, fr_value x, fr_axes axes, double p);
// The same for floats and any p. An infinite one gives an extreme, and 0 counts what is not zero.
fr_value fr_vector_norm(fr_builder *b, fr_value x, fr_axes axes, double p);
fr_value fr_log_sum(fr_builder *b, fr_value x, fr_axes axes);
fr_value fr_log_sum_exp(fr_builder *b, fr_value x, fr_axes axes);

// Applies one of those along axes, from fr_normal_axes, that only the run may know.
fr_value fr_reduce_listed(fr_builder *b, fr_reduction *reduce, fr_value x, fr_sizes axes);

// The i64 position of the least (FR_COMBINE_MIN) or greatest element. NaN counts as both.
fr_value fr_position_of_extreme(fr_builder *b, fr_value x, int axis, fr_combine extreme,
                                bool takes_last);

// A running sum or product along an axis that only the run may know. An exclusive one leaves out
// the element itself.
fr_value fr_accumulate(fr_builder *b, fr_value x, fr_expr axis, fr_combine combine,
                       bool is_exclusive, bool is_reversed);
// log(sum(exp(x))) of each prefix along an axis, without overflow or underflow.
fr_value fr_log_cumulative_sum_exp(fr_builder *b, fr_value x, int axis);

#endif
