// activations.h: the activation functions. Each computes in the type of its operand.
#ifndef FR_OPS_ACTIVATIONS_H
#define FR_OPS_ACTIVATIONS_H

#include "ops/arithmetic.h"

fr_value fr_relu(fr_builder *b, fr_value x);
// `slope` broadcasts.
fr_value fr_leaky_relu(fr_builder *b, fr_value x, fr_value slope);
fr_value fr_thresholded_relu(fr_builder *b, fr_value x, double threshold);
// x if it is positive, else alpha (exp(rate x) - 1).
fr_value fr_elu(fr_builder *b, fr_value x, double alpha, double rate);
fr_value fr_sigmoid(fr_builder *b, fr_value x);
// slope x + offset, clamped to [0, 1].
fr_value fr_hard_sigmoid(fr_builder *b, fr_value x, double slope, double offset);
// x sigmoid(rate x)
fr_value fr_swish(fr_builder *b, fr_value x, double rate);
fr_value fr_hard_swish(fr_builder *b, fr_value x);
fr_value fr_softplus(fr_builder *b, fr_value x);
fr_value fr_softsign(fr_builder *b, fr_value x);
fr_value fr_mish(fr_builder *b, fr_value x);
// 0 within `threshold` of 0, and elsewhere x moved toward 0 by `step`.
fr_value fr_shrink(fr_builder *b, fr_value x, double threshold, double step);

#endif
