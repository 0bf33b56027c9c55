// signal.h: Fourier transforms. A last axis of size 2 holds real and imaginary parts, and one of
// size 1 a real signal.
#ifndef FR_OPS_SIGNAL_H
#define FR_OPS_SIGNAL_H

#include "ops/shapes.h"

typedef struct {
  fr_expr length; // of the signal, which is cut or padded with zeros to that
  bool is_inverse;
  bool
      is_one_sided; // the signal is real, and the spectrum has only its first length / 2 + 1 values
} fr_fourier;

fr_value fr_fourier_transform(fr_builder *b, fr_value x, int axis, const fr_fourier *how);

// An axis becomes two: frames that start `step` apart, and the `length` elements of each.
fr_value fr_frames(fr_builder *b, fr_value x, int axis, fr_expr length, fr_expr step);

// The f64 vector of a[0] - a[1] cos(t) + a[2] cos(2 t), where t = 2 pi i / period for i < length.
fr_value fr_cosine_window(fr_builder *b, fr_expr length, fr_expr period, const double a[3]);

#endif
