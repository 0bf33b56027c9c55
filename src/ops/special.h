// special.h: the special functions. Each takes floats, works in f64, and rounds to its operand's
// type.
#ifndef FR_OPS_SPECIAL_H
#define FR_OPS_SPECIAL_H

#include "ops/shapes.h"

// ---- Around the error function

fr_value fr_erfc(fr_builder *b, fr_value x);
// exp(x^2) erfc(x)
fr_value fr_scaled_erfc(fr_builder *b, fr_value x);
fr_value fr_inverse_erf(fr_builder *b, fr_value x);
// The logarithm of the normal distribution function, and that function's inverse.
fr_value fr_log_normal_distribution(fr_builder *b, fr_value x);
fr_value fr_normal_quantile(fr_builder *b, fr_value p);

// ---- Around the gamma function

// log |gamma(x)|
fr_value fr_log_gamma(fr_builder *b, fr_value x);
// Its derivative of order n + 1.
fr_value fr_polygamma(fr_builder *b, fr_value x, int n);
// The sum over k >= 0 of (q + k)^-s.
fr_value fr_hurwitz_zeta(fr_builder *b, fr_value s, fr_value q);
// The regularised incomplete gamma function, up to x or from x on.
fr_value fr_incomplete_gamma(fr_builder *b, fr_value a, fr_value x, bool is_upper);

// ---- Bessel functions, of order 0 or 1

fr_value fr_bessel_j(fr_builder *b, fr_value x, int order);
fr_value fr_bessel_y(fr_builder *b, fr_value x, int order);
// The scaled forms are exp(-|x|) I(x) and exp(x) K(x).
fr_value fr_bessel_i(fr_builder *b, fr_value x, int order, bool is_scaled);
fr_value fr_bessel_k(fr_builder *b, fr_value x, int order, bool is_scaled);

#endif
