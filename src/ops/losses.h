// losses.h: the negative log likelihood of given classes.
#ifndef FR_OPS_LOSSES_H
#define FR_OPS_LOSSES_H

#include "ops/shapes.h"

// Each has the shape of the targets, and is 0 where one is ignored.
typedef struct {
  fr_value losses; // weighted
  fr_value weights;
  fr_value counts; // bool
} fr_class_losses;

// The classes are axis 1 of the log probabilities, which the targets lack. `class_weights`, and the
// target that is `ignored`, may be NULL.
fr_class_losses fr_likelihood_losses(fr_builder *b, fr_value log_probabilities, fr_value targets,
                                     fr_value class_weights, fr_expr ignored);

#endif
