// deform.h: a convolution each of whose taps is moved by an offset of its own.
#ifndef FR_OPS_DEFORM_H
#define FR_OPS_DEFORM_H

#include "ops/windows.h"

typedef struct {
  fr_value offsets; // [batch, groups * taps * spatial rank, places...], in pixels
  fr_value mask;    // [batch, groups * taps, places...], or NULL
  fr_expr groups;   // of channels that share their offsets
} fr_deformation;

// The other arguments are those of fr_convolution. Between pixels x is read by linear
// interpolation, and outside them it is 0.
fr_value fr_deformable_convolution(fr_builder *b, fr_value x, fr_value weights, fr_value bias,
                                   const fr_window *window, int64_t groups,
                                   const fr_deformation *by);

#endif
