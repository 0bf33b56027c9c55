// random.h: random tensors from a counter-based generator. Each element is a pure function of a key
// and of its position, so neither threads nor fusion change it.
#ifndef FR_OPS_RANDOM_H
#define FR_OPS_RANDOM_H

#include "ops/shapes.h"

// ---- Keys, which are u64 scalars. Use each for one tensor.

// Differs for each use in the model, each step of the loops around it, each call and each seed of
// the context.
fr_value fr_fresh_key(fr_builder *b);
// For an op with a seed of its own, which stands for both the use and the context's seed.
fr_value fr_seeded_key(fr_builder *b, int64_t seed);
// Another key, independent of this one and of its elements, for each `number` from 0 on.
fr_value fr_derived_key(fr_builder *b, fr_value key, fr_value number);

// ---- Distributions. Floats come in the compute type of `dtype`.

// The u64 outputs of SplitMix64 seeded with the key, in row-major order.
fr_value fr_random_bits(fr_builder *b, fr_value key, const fr_shape *shape);
// In [0, 1), on a grid that `dtype` holds exactly.
fr_value fr_random_fraction(fr_builder *b, fr_value key, const fr_shape *shape, fr_dtype dtype);
// In [low, high), even after a cast to `dtype`.
fr_value fr_random_uniform(fr_builder *b, fr_value key, const fr_shape *shape, fr_dtype dtype,
                           fr_value low, fr_value high);
// These three are the standard ones, with no shift or scale.
fr_value fr_random_normal(fr_builder *b, fr_value key, const fr_shape *shape, fr_dtype dtype);
fr_value fr_random_exponential(fr_builder *b, fr_value key, const fr_shape *shape, fr_dtype dtype);
fr_value fr_random_cauchy(fr_builder *b, fr_value key, const fr_shape *shape, fr_dtype dtype);
// i64 in [low, low + count). Both are i64 scalars, and a count of 0 stands for 2^64.
fr_value fr_random_integers(fr_builder *b, fr_value key, const fr_shape *shape, fr_value low,
                            fr_value count);
// Bools that hold with these chances, which broadcast to the shape.
fr_value fr_random_trials(fr_builder *b, fr_value key, const fr_shape *shape, fr_value chances);

// These three loop until every element is drawn. They take and give f64 tensors of one shape, and
// the parameters are finite and not negative.
fr_value fr_random_gamma(fr_builder *b, fr_value key, fr_value shapes);
fr_value fr_random_binomial(fr_builder *b, fr_value key, fr_value trials, fr_value chances);
fr_value fr_random_poisson(fr_builder *b, fr_value key, fr_value means);

// ---- Choices. Each gives i64 positions.

fr_value fr_random_permutation(fr_builder *b, fr_value key, fr_expr count);
// `count` positions along the last axis, each as likely as its weight. Weights that are no
// distribution fail the call.
fr_value fr_random_choices(fr_builder *b, fr_value key, fr_value weights, fr_expr count,
                           bool may_repeat);

// ---- Dropout

// x where `keep` holds and 0 elsewhere, scaled to the same mean. `rate` is the chance of a drop.
fr_value fr_drop_out(fr_builder *b, fr_value x, fr_value keep, fr_value rate);
// The same with a fresh key, and a rate that may be 0.
fr_value fr_dropout(fr_builder *b, fr_value x, double rate);

#endif
