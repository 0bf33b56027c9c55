// dtype.h: facts about element types, and single elements in memory.
#ifndef FR_BASE_DTYPE_H
#define FR_BASE_DTYPE_H

#include <ferrule/tensor.h>
#include <stdbool.h>

enum { FR_LAST_DTYPE = FR_F4E2M1FN };

bool fr_is_float(fr_dtype dtype);
bool fr_is_integer(fr_dtype dtype); // not bool
bool fr_is_signed(fr_dtype dtype);  // a signed integer
int fr_dtype_bits(fr_dtype dtype);  // of storage, so 8 for bool and i4
int fr_value_bits(fr_dtype dtype);  // that hold the value, so 4 for i4, but still 8 for bool
// The type called `name`, or 0.
fr_dtype fr_dtype_named(const char *name, size_t length);
// The type that arithmetic on `dtype` is done in: f32 for narrower floats, i8 or u8 for narrower
// integers, else `dtype` itself.
fr_dtype fr_compute_dtype(fr_dtype dtype);

// The least and greatest value of an integer type or bool. u64's greatest comes as its bits, -1.
int64_t fr_dtype_min(fr_dtype dtype);
int64_t fr_dtype_max(fr_dtype dtype);
// The greatest finite value of a float type.
double fr_largest_float(fr_dtype dtype);
// The binary digits of a float type, the leading one included.
int fr_float_digits(fr_dtype dtype);

// How a float narrower than f32 is encoded. The codes are of magnitudes, to which `sign` is added.
typedef struct {
  int fraction_bits, bias;
  uint32_t sign;     // 0 for a type of nothing but powers of two, which has no zero either
  uint32_t greatest; // finite
  uint32_t overflow; // what a greater value rounds to: infinity, or else NaN, or else `greatest`
  uint32_t nan;      // `sign` if it takes the place of -0, and `greatest` if there is none
} fr_float_layout;

fr_float_layout fr_float_layout_of(fr_dtype dtype);

// Element `index` of an array, which need not be aligned. The float functions take float types,
// and round to nearest, ties to even; fr_float_layout says what becomes of a value out of range.
// The others take integers and bool: they extend by the type's sign and store the low bits (for
// bool, whether the value is non-zero).
double fr_load_float(fr_dtype dtype, const void *data, size_t index);
void fr_store_float(fr_dtype dtype, void *data, size_t index, double value);
int64_t fr_load_integer(fr_dtype dtype, const void *data, size_t index);
void fr_store_integer(fr_dtype dtype, void *data, size_t index, int64_t value);

#endif
