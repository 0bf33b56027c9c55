// fft.h: the sums of a Fourier transform, on signals laid out as [batch, positions, parts], where
// the parts are a real one and perhaps an imaginary one.
#ifndef FR_OPS_FFT_H
#define FR_OPS_FFT_H

#include "ops/shapes.h"

// The f64 cosines and sines of 2 pi steps / period, where `steps` is a formula over `shape`. Those
// that are 0 are so exactly.
typedef struct {
  fr_value cosines, sines;
} fr_turns;

fr_turns fr_turns_of(fr_builder *b, const fr_shape *shape, fr_expr steps, fr_expr period);

// y[k] = sum over j of x[j] exp(sign 2 pi i j k / length), for k < outputs. Neither x nor y is
// longer than `length`, and y has its first `parts` parts.
fr_value fr_fourier_sums(fr_builder *b, fr_value x, fr_expr length, int sign, fr_expr outputs,
                         int parts);

#endif
