// norms.h: softmax and the normalisations. Each computes in the type of its operand. Where one
// speaks of channels, they are axis 1.
#ifndef FR_OPS_NORMS_H
#define FR_OPS_NORMS_H

#include "ops/shapes.h"

fr_value fr_softmax(fr_builder *b, fr_value x, fr_axes axes);
fr_value fr_log_softmax(fr_builder *b, fr_value x, fr_axes axes);

typedef struct {
  fr_value mean, variance; // the axes stay, with size 1
  fr_value deviations;     // x - mean
} fr_moments;

fr_moments fr_moments_of(fr_builder *b, fr_value x, fr_axes axes);
// sqrt(variance + epsilon)
fr_value fr_spread(fr_builder *b, fr_value variance, double epsilon);
// (x - mean) / spread
fr_value fr_standardize(fr_builder *b, fr_value x, fr_axes axes, double epsilon);
// x / sqrt(mean(x^2) + epsilon)
fr_value fr_rms_normalize(fr_builder *b, fr_value x, fr_axes axes, double epsilon);
// Standardizes each group of channels of each sample.
fr_value fr_group_standardize(fr_builder *b, fr_value x, fr_expr groups, double epsilon);

// x * scale + bias, where both broadcast to x and either may be NULL.
fr_value fr_scale_and_bias(fr_builder *b, fr_value x, fr_value scale, fr_value bias);
// A tensor whose first axis runs over the channels of x, made to broadcast to x. NULL stays NULL.
fr_value fr_per_channel(fr_builder *b, fr_value values, fr_value x);

// The four statistics and weights are per channel.
fr_value fr_batch_norm(fr_builder *b, fr_value x, fr_value mean, fr_value variance, fr_value scale,
                       fr_value bias, double epsilon);

// x / (bias + alpha mean(x^2))^beta, where the mean is over the channels from `before` ahead of
// each to `after` behind it.
fr_value fr_local_response_norm(fr_builder *b, fr_value x, fr_expr before, fr_expr after,
                                double bias, double alpha, double beta);

#endif
