// dtype.h: facts about element types, and single elements in memory.
#ifndef FR_BASE_DTYPE_H
#define FR_BASE_DTYPE_H

#include <ferrule/tensor.h>
#include <stdbool.h>

enum { FR_LAST_DTYPE = FR_F64 };

bool fr_is_float(fr_dtype dtype);
bool fr_is_integer(fr_dtype dtype); // not bool
bool fr_is_signed(fr_dtype dtype);  // a signed integer
int fr_dtype_bits(fr_dtype dtype);  // of storage, so 8 for bool
// The type called `name`, or 0.
fr_dtype fr_dtype_named(const char *name, size_t length);
// The type that arithmetic on `dtype` is done in: f32 for narrower floats, else `dtype` itself.
fr_dtype fr_compute_dtype(fr_dtype dtype);

// The least and greatest value of an integer type or bool. u64's greatest comes as its bits, -1.
int64_t fr_dtype_min(fr_dtype dtype);
int64_t fr_dtype_max(fr_dtype dtype);

// Element `index` of an array, which need not be aligned. The float functions take float types,
// and round to nearest, ties to even. The others take integers and bool: they extend by the type's
// sign and store the low bits (for bool, whether the value is non-zero).
double fr_load_float(fr_dtype dtype, const void *data, size_t index);
void fr_store_float(fr_dtype dtype, void *data, size_t index, double value);
int64_t fr_load_integer(fr_dtype dtype, const void *data, size_t index);
void fr_store_integer(fr_dtype dtype, void *data, size_t index, int64_t value);

#endif
