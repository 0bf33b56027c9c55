// fit.c: interpolates at Chebyshev's points, drops the terms that are too small to matter, and sums
// the rest by Clenshaw's recurrence.
#include "ops/fit.h"

#include "ops/arithmetic.h"

#include <math.h>

enum { POINTS = 96 };

fr_value fr_fit(fr_builder *b, fr_value t, fr_curve *curve, int variant, fr_dtype precision) {
  long double coefficients[POINTS] = {0}, greatest = 0;
  for (int i = 0; i < POINTS; i++) {
    long double point = cosl(acosl(-1) * (i + 0.5L) / POINTS), y = curve(point, variant);
    long double before = point, basis = 1;
    greatest = fmaxl(greatest, fabsl(y));
    for (int k = 0; k < POINTS; k++) {
      coefficients[k] += y * basis * (k ? 2 : 1) / POINTS;
      long double next = 2 * point * basis - before;
      before = basis;
      basis = next;
    }
  }
  int last = POINTS - 1;
  long double negligible = greatest * (precision == FR_F64 ? 1e-15L : 2e-9L);
  while (last > 1 && fabsl(coefficients[last]) < negligible) last--;

  fr_value twice = fr_scale(b, t, 2), sum = fr_number(b, FR_F64, (double)coefficients[last]);
  fr_value older = fr_number(b, FR_F64, 0);
  for (int k = last - 1; k >= 0; k--) {
    fr_value rest = fr_number_with(b, FR_SUB, (double)coefficients[k], older);
    older = sum;
    sum = fr_add(b, fr_mul(b, k ? twice : t, sum), rest);
  }
  return sum;
}
