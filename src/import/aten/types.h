// types.h: PyTorch's numbers for element types, and its rules of type promotion.
#ifndef FR_IMPORT_ATEN_TYPES_H
#define FR_IMPORT_ATEN_TYPES_H

#include "import/aten/table.h"

int64_t fr_aten_dtype_number(fr_dtype dtype);
// The name of a type that PyTorch has and the graph does not, or NULL.
const char *fr_aten_missing_type(int64_t number);

// Sets the op's `dtype` from its operands, and converts them to the type that it computes in.
void fr_aten_promote(fr_aten_op *op);
// That type.
fr_dtype fr_aten_working_dtype(const fr_aten_op *op);

// A cast as PyTorch does it, which saturates to float8_e4m3fn and to no other float.
fr_value fr_aten_convert(fr_builder *b, fr_value x, fr_dtype dtype);

// The least type that holds both. Either may be 0.
fr_dtype fr_aten_common_type(fr_dtype x, fr_dtype y);

#endif
