// dtype.c: the table of element types, and conversion to and from their bits.
#include "base/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

typedef enum { NONE, TRUTH, SIGNED, UNSIGNED, FLOAT } family;

typedef enum {
  IEEE,          // the top exponent is for infinities and NaNs
  TOP_IS_NAN,    // only the top code is special
  NO_MINUS_ZERO, // that code is the one NaN
  ALL_FINITE,
  POWERS_OF_TWO, // as TOP_IS_NAN, but without a sign or a zero
} specials;

typedef struct {
  const char *name;
  family family;
  int bits;
  int fraction_bits, bias;
  specials specials;
} dtype_row;

// The small floats have the names that MLIR gives them.
static const dtype_row rows[FR_LAST_DTYPE + 1] = {
    [FR_BOOL] = {"bool", TRUTH, .bits = 8},
    [FR_I2] = {"i2", SIGNED, .bits = 2},
    [FR_I4] = {"i4", SIGNED, .bits = 4},
    [FR_I8] = {"i8", SIGNED, .bits = 8},
    [FR_I16] = {"i16", SIGNED, .bits = 16},
    [FR_I32] = {"i32", SIGNED, .bits = 32},
    [FR_I64] = {"i64", SIGNED, .bits = 64},
    [FR_U2] = {"u2", UNSIGNED, .bits = 2},
    [FR_U4] = {"u4", UNSIGNED, .bits = 4},
    [FR_U8] = {"u8", UNSIGNED, .bits = 8},
    [FR_U16] = {"u16", UNSIGNED, .bits = 16},
    [FR_U32] = {"u32", UNSIGNED, .bits = 32},
    [FR_U64] = {"u64", UNSIGNED, .bits = 64},
    [FR_F4E2M1FN] = {"f4E2M1FN", FLOAT, 4, 1, 1, ALL_FINITE},
    [FR_F6E2M3FN] = {"f6E2M3FN", FLOAT, 6, 3, 1, ALL_FINITE},
    [FR_F6E3M2FN] = {"f6E3M2FN", FLOAT, 6, 2, 3, ALL_FINITE},
    [FR_F8E3M4] = {"f8E3M4", FLOAT, 8, 4, 3, IEEE},
    [FR_F8E4M3] = {"f8E4M3", FLOAT, 8, 3, 7, IEEE},
    [FR_F8E4M3FN] = {"f8E4M3FN", FLOAT, 8, 3, 7, TOP_IS_NAN},
    [FR_F8E4M3FNUZ] = {"f8E4M3FNUZ", FLOAT, 8, 3, 8, NO_MINUS_ZERO},
    [FR_F8E4M3B11FNUZ] = {"f8E4M3B11FNUZ", FLOAT, 8, 3, 11, NO_MINUS_ZERO},
    [FR_F8E5M2] = {"f8E5M2", FLOAT, 8, 2, 15, IEEE},
    [FR_F8E5M2FNUZ] = {"f8E5M2FNUZ", FLOAT, 8, 2, 16, NO_MINUS_ZERO},
    [FR_F8E8M0FNU] = {"f8E8M0FNU", FLOAT, 8, 0, 127, POWERS_OF_TWO},
    [FR_F16] = {"f16", FLOAT, 16, 10, 15, IEEE},
    [FR_BF16] = {"bf16", FLOAT, 16, 7, 127, IEEE},
    [FR_F32] = {"f32", FLOAT, 32, 23, 127, IEEE},
    [FR_F64] = {"f64", FLOAT, 64, 52, 1023, IEEE},
};

static const dtype_row *row(fr_dtype dtype) {
  return &rows[(unsigned)dtype <= FR_LAST_DTYPE ? dtype : 0];
}

const char *fr_dtype_name(fr_dtype dtype) { return row(dtype)->name; }
size_t fr_dtype_size(fr_dtype dtype) { return (size_t)(row(dtype)->bits + 7) / 8; }
int fr_dtype_bits(fr_dtype dtype) { return 8 * (int)fr_dtype_size(dtype); }
int fr_value_bits(fr_dtype dtype) { return row(dtype)->bits; }
bool fr_is_float(fr_dtype dtype) { return row(dtype)->family == FLOAT; }
bool fr_is_signed(fr_dtype dtype) { return row(dtype)->family == SIGNED; }
bool fr_is_integer(fr_dtype dtype) { return fr_is_signed(dtype) || row(dtype)->family == UNSIGNED; }

fr_dtype fr_dtype_named(const char *name, size_t length) {
  int dtype = FR_LAST_DTYPE;
  for (; dtype > 0; dtype--)
    if (strlen(rows[dtype].name) == length && memcmp(rows[dtype].name, name, length) == 0) break;
  return (fr_dtype)dtype;
}

fr_dtype fr_compute_dtype(fr_dtype dtype) {
  if (fr_is_float(dtype) && fr_dtype_bits(dtype) < 32) return FR_F32;
  if (fr_is_integer(dtype) && fr_value_bits(dtype) < 8) return fr_is_signed(dtype) ? FR_I8 : FR_U8;
  return dtype;
}

int64_t fr_dtype_min(fr_dtype dtype) { return fr_is_signed(dtype) ? -fr_dtype_max(dtype) - 1 : 0; }

int64_t fr_dtype_max(fr_dtype dtype) {
  if (!fr_is_integer(dtype)) return 1;
  return (int64_t)(UINT64_MAX >> (64 - fr_value_bits(dtype) + fr_is_signed(dtype)));
}

static uint64_t low_bits(fr_dtype dtype, uint64_t bits) {
  return fr_value_bits(dtype) < 8 ? bits & ((1U << fr_value_bits(dtype)) - 1) : bits;
}

static uint64_t load_bits(fr_dtype dtype, const void *data, size_t index) {
  uint64_t bits = 0;
  memcpy(&bits, (const char *)data + index * fr_dtype_size(dtype), fr_dtype_size(dtype));
  return low_bits(dtype, bits);
}

static void store_bits(fr_dtype dtype, void *data, size_t index, uint64_t bits) {
  bits = low_bits(dtype, bits);
  memcpy((char *)data + index * fr_dtype_size(dtype), &bits, fr_dtype_size(dtype));
}

fr_float_layout fr_float_layout_of(fr_dtype dtype) {
  const dtype_row *type = row(dtype);
  int fraction = type->fraction_bits, bias = type->bias;
  uint32_t sign = (1U << type->bits) / 2, top = sign - 1, infinity = top >> fraction << fraction;
  switch (type->specials) {
  case TOP_IS_NAN: return (fr_float_layout){fraction, bias, sign, top - 1, top, top};
  case NO_MINUS_ZERO: return (fr_float_layout){fraction, bias, sign, top, sign, sign};
  case ALL_FINITE: return (fr_float_layout){fraction, bias, sign, top, top, top};
  case POWERS_OF_TWO: return (fr_float_layout){fraction, bias, 0, 2 * top, sign + top, sign + top};
  default:
    return (fr_float_layout){fraction,     bias,     sign,
                             infinity - 1, infinity, infinity + (1U << fraction) / 2};
  }
}

static double widen(fr_float_layout layout, uint64_t bits) {
  if (bits == layout.sign && layout.nan == layout.sign) return NAN;
  uint64_t magnitude = bits & ~layout.sign;
  uint64_t one = (uint64_t)1 << layout.fraction_bits;
  int exponent = (int)(magnitude >> layout.fraction_bits);
  bool is_normal = exponent || !layout.sign;
  uint64_t digits = is_normal ? one + magnitude % one : magnitude;
  double value =
      ldexp((double)digits, (is_normal ? exponent : 1) - layout.bias - layout.fraction_bits);
  if (magnitude > layout.greatest)
    value = magnitude == layout.overflow && magnitude != layout.nan ? INFINITY : NAN;
  return bits & layout.sign ? -value : value;
}

static uint64_t narrow(fr_float_layout layout, double value) {
  uint64_t sign = signbit(value) ? layout.sign : 0;
  if (isnan(value)) return layout.nan == layout.greatest ? layout.nan : sign | layout.nan;
  if (isinf(value)) return sign | layout.overflow;
  int least_exponent = (layout.sign != 0) - layout.bias;
  int exponent = value == 0 || ilogb(value) < least_exponent ? least_exponent : ilogb(value);
  // The digits hold the leading one, which adds itself to the exponent field, as does a carry.
  int64_t digits = (int64_t)nearbyint(ldexp(fabs(value), layout.fraction_bits - exponent));
  int64_t magnitude = (exponent + layout.bias - 1) * ((int64_t)1 << layout.fraction_bits) + digits;
  if (magnitude <= 0) return layout.nan == layout.sign ? 0 : sign;
  return sign | (magnitude <= layout.greatest ? (uint64_t)magnitude : layout.overflow);
}

int fr_float_digits(fr_dtype dtype) { return row(dtype)->fraction_bits + 1; }

double fr_largest_float(fr_dtype dtype) {
  if (dtype == FR_F32 || dtype == FR_F64) return dtype == FR_F32 ? FLT_MAX : DBL_MAX;
  return widen(fr_float_layout_of(dtype), fr_float_layout_of(dtype).greatest);
}

double fr_load_float(fr_dtype dtype, const void *data, size_t index) {
  if (dtype == FR_F32) {
    float value;
    memcpy(&value, (const char *)data + index * sizeof value, sizeof value);
    return value;
  }
  if (dtype == FR_F64) {
    double value;
    memcpy(&value, (const char *)data + index * sizeof value, sizeof value);
    return value;
  }
  return widen(fr_float_layout_of(dtype), load_bits(dtype, data, index));
}

void fr_store_float(fr_dtype dtype, void *data, size_t index, double value) {
  float single = (float)value;
  if (dtype == FR_F32)
    memcpy((char *)data + index * sizeof single, &single, sizeof single);
  else if (dtype == FR_F64)
    memcpy((char *)data + index * sizeof value, &value, sizeof value);
  else
    store_bits(dtype, data, index, narrow(fr_float_layout_of(dtype), value));
}

int64_t fr_load_integer(fr_dtype dtype, const void *data, size_t index) {
  uint64_t bits = load_bits(dtype, data, index);
  if (dtype == FR_BOOL) return bits != 0;
  uint64_t sign = fr_is_signed(dtype) ? (uint64_t)fr_dtype_max(dtype) + 1 : 0;
  return (int64_t)((bits ^ sign) - sign);
}

void fr_store_integer(fr_dtype dtype, void *data, size_t index, int64_t value) {
  store_bits(dtype, data, index, dtype == FR_BOOL ? value != 0 : (uint64_t)value);
}
