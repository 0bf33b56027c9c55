// signless.c: see signless.h.
#include "import/linalg/signless.h"

#include "ops/arithmetic.h"

fr_dtype fr_integer_dtype(int bits, fr_signedness sign) {
  static const fr_dtype types[][2] = {{FR_U2, FR_I2},   {FR_U4, FR_I4},   {FR_U8, FR_I8},
                                      {FR_U16, FR_I16}, {FR_U32, FR_I32}, {FR_U64, FR_I64}};
  size_t i = 0;
  while (i + 1 < FR_COUNT(types) && fr_value_bits(types[i][0]) < bits) i++;
  return types[i][sign == FR_AS_SIGNED];
}

fr_value fr_read_as(fr_builder *b, fr_value x, fr_signedness sign) {
  if (fr_is_float(x->dtype)) return x;
  fr_value read = fr_cast(b, x, fr_integer_dtype(fr_value_bits(x->dtype), sign));
  return x->dtype == FR_BOOL && sign == FR_AS_SIGNED ? fr_neg(b, read) : read;
}

fr_value fr_convert_as(fr_builder *b, fr_value x, fr_dtype dtype, fr_signedness sign) {
  if (x->dtype == dtype) return x;
  if (fr_is_float(x->dtype) && !fr_is_float(dtype))
    x = fr_cast(b, x, fr_integer_dtype(fr_value_bits(dtype), sign));
  if (dtype == FR_BOOL) return fr_cast(b, fr_with_number(b, FR_AND, x, 1), FR_BOOL);
  bool widens = fr_is_float(dtype) || fr_value_bits(dtype) > fr_value_bits(x->dtype);
  if (x->dtype == FR_BOOL ? sign == FR_AS_SIGNED : widens) x = fr_read_as(b, x, sign);
  return fr_cast(b, x, dtype);
}
