// casts.c: each moves its operand to where the plain cast gives the right answer.
#include "ops/casts.h"

#include "ops/arithmetic.h"

#include <math.h>

fr_value fr_saturating_cast(fr_builder *b, fr_value x, fr_dtype dtype) {
  if (x->dtype != FR_F64) x = fr_cast(b, x, FR_F32);
  double largest = fr_largest_float(dtype);
  return fr_cast(b, fr_clamp(b, x, -largest, largest), dtype);
}

// Every power in range is a normal f64, and so is what is left when the fraction's bits are
// cleared.
fr_value fr_to_power_of_two(fr_builder *b, fr_value x, fr_power_rounding rounding, bool saturates) {
  const int64_t fraction = ((int64_t)1 << 52) - 1;
  const int64_t carry[] = {[FR_POWER_ABOVE] = fraction, [FR_POWER_NEAREST] = fraction / 2 + 1};
  double largest = fr_largest_float(FR_F8E8M0FNU);
  fr_value size = fr_abs(b, fr_cast(b, x, FR_F64));
  fr_value clamped = fr_clamp(b, size, 1 / largest, largest);
  fr_value bits = fr_bitcast(b, clamped, FR_I64);
  bits = fr_add(b, bits, fr_integer(b, FR_I64, carry[rounding]));
  fr_value power = fr_bitcast(b, fr_and(b, bits, fr_integer(b, FR_I64, ~fraction)), FR_F64);
  fr_value is_kept = fr_eq(b, size, saturates ? size : clamped);
  return fr_cast(b, fr_keep_where(b, is_kept, power, NAN), FR_F8E8M0FNU);
}
