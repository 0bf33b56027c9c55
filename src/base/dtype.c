// dtype.c: the table of element types, and conversion to and from their bits.
#include "base/dtype.h"

#include <math.h>
#include <string.h>

typedef enum { NONE, TRUTH, SIGNED, UNSIGNED, FLOAT } family;

typedef struct {
  const char *name;
  family family;
  int bits;
  int fraction_bits;
} dtype_row;

static const dtype_row rows[FR_LAST_DTYPE + 1] = {
    [FR_BOOL] = {"bool", TRUTH, 8, 0},   [FR_I8] = {"i8", SIGNED, 8, 0},
    [FR_I16] = {"i16", SIGNED, 16, 0},   [FR_I32] = {"i32", SIGNED, 32, 0},
    [FR_I64] = {"i64", SIGNED, 64, 0},   [FR_U8] = {"u8", UNSIGNED, 8, 0},
    [FR_U16] = {"u16", UNSIGNED, 16, 0}, [FR_U32] = {"u32", UNSIGNED, 32, 0},
    [FR_U64] = {"u64", UNSIGNED, 64, 0}, [FR_F16] = {"f16", FLOAT, 16, 10},
    [FR_BF16] = {"bf16", FLOAT, 16, 7},  [FR_F32] = {"f32", FLOAT, 32, 23},
    [FR_F64] = {"f64", FLOAT, 64, 52},
};

static const dtype_row *row(fr_dtype dtype) {
  return &rows[(unsigned)dtype <= FR_LAST_DTYPE ? dtype : 0];
}

const char *fr_dtype_name(fr_dtype dtype) { return row(dtype)->name; }
size_t fr_dtype_size(fr_dtype dtype) { return (size_t)row(dtype)->bits / 8; }
int fr_dtype_bits(fr_dtype dtype) { return row(dtype)->bits; }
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
  return dtype;
}

int64_t fr_dtype_min(fr_dtype dtype) { return fr_is_signed(dtype) ? -fr_dtype_max(dtype) - 1 : 0; }

int64_t fr_dtype_max(fr_dtype dtype) {
  if (!fr_is_integer(dtype)) return 1;
  return (int64_t)(UINT64_MAX >> (64 - fr_dtype_bits(dtype) + fr_is_signed(dtype)));
}

static uint64_t load_bits(fr_dtype dtype, const void *data, size_t index) {
  uint64_t bits = 0;
  memcpy(&bits, (const char *)data + index * fr_dtype_size(dtype), fr_dtype_size(dtype));
  return bits;
}

static void store_bits(fr_dtype dtype, void *data, size_t index, uint64_t bits) {
  memcpy((char *)data + index * fr_dtype_size(dtype), &bits, fr_dtype_size(dtype));
}

// The fields of a float narrower than f32 that has IEEE 754's layout.
typedef struct {
  int fraction_bits, bias;
  uint64_t sign, infinity;
} narrow_layout;

static narrow_layout layout_of(fr_dtype dtype) {
  const dtype_row *type = row(dtype);
  uint64_t sign = type->bits ? (uint64_t)1 << (type->bits - 1) : 0;
  uint64_t top_exponent = (sign - 1) >> type->fraction_bits;
  return (narrow_layout){type->fraction_bits, (int)(top_exponent / 2), sign,
                         top_exponent << type->fraction_bits};
}

static double widen(narrow_layout layout, uint64_t bits) {
  uint64_t magnitude = bits & ~layout.sign;
  uint64_t one = (uint64_t)1 << layout.fraction_bits;
  int exponent = (int)(magnitude >> layout.fraction_bits);
  uint64_t digits = exponent ? one + magnitude % one : magnitude;
  double value =
      ldexp((double)digits, (exponent ? exponent : 1) - layout.bias - layout.fraction_bits);
  if (magnitude >= layout.infinity) value = magnitude == layout.infinity ? INFINITY : NAN;
  return bits & layout.sign ? -value : value;
}

static uint64_t narrow(narrow_layout layout, double value) {
  uint64_t sign = signbit(value) ? layout.sign : 0;
  if (isnan(value)) return sign | layout.infinity | (uint64_t)1 << (layout.fraction_bits - 1);
  if (isinf(value)) return sign | layout.infinity;
  int exponent = value == 0 ? -layout.bias : ilogb(value);
  if (exponent < 1 - layout.bias) exponent = 1 - layout.bias;
  // The digits hold the leading one, which adds itself to the exponent field, as does a carry.
  uint64_t digits = (uint64_t)nearbyint(ldexp(fabs(value), layout.fraction_bits - exponent));
  uint64_t magnitude = ((uint64_t)(exponent + layout.bias - 1) << layout.fraction_bits) + digits;
  return sign | (magnitude < layout.infinity ? magnitude : layout.infinity);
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
  return widen(layout_of(dtype), load_bits(dtype, data, index));
}

void fr_store_float(fr_dtype dtype, void *data, size_t index, double value) {
  float single = (float)value;
  if (dtype == FR_F32)
    memcpy((char *)data + index * sizeof single, &single, sizeof single);
  else if (dtype == FR_F64)
    memcpy((char *)data + index * sizeof value, &value, sizeof value);
  else
    store_bits(dtype, data, index, narrow(layout_of(dtype), value));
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
