// types.c: a tensor with axes outranks one without, which outranks a Python number. One of lower
// rank decides only where it is of a higher kind: bool, integer, float.
#include "import/aten/types.h"

#include "ops/casts.h"

typedef struct {
  fr_dtype dtype;
  const char *missing;
} numbered_type;

static const numbered_type unlisted = {.missing = NULL};
static const numbered_type by_number[] = {
    [0] = {.dtype = FR_U8},           [1] = {.dtype = FR_I8},
    [2] = {.dtype = FR_I16},          [3] = {.dtype = FR_I32},
    [4] = {.dtype = FR_I64},          [5] = {.dtype = FR_F16},
    [6] = {.dtype = FR_F32},          [7] = {.dtype = FR_F64},
    [8] = {.missing = "complex32"},   [9] = {.missing = "complex64"},
    [10] = {.missing = "complex128"}, [11] = {.dtype = FR_BOOL},
    [12] = {.dtype = FR_I8}, // qint8, quint8 and qint32
    [13] = {.dtype = FR_U8},          [14] = {.dtype = FR_I32},
    [15] = {.dtype = FR_BF16},        [23] = {.dtype = FR_F8E5M2},
    [24] = {.dtype = FR_F8E4M3FN},    [25] = {.dtype = FR_F8E5M2FNUZ},
    [26] = {.dtype = FR_F8E4M3FNUZ},  [27] = {.dtype = FR_U16},
    [28] = {.dtype = FR_U32},         [29] = {.dtype = FR_U64},
    [44] = {.dtype = FR_F8E8M0FNU},
};

static bool is_listed(int64_t number) {
  return number >= 0 && number < (int64_t)FR_COUNT(by_number);
}

static const numbered_type *type_numbered(int64_t number) {
  return is_listed(number) ? &by_number[number] : &unlisted;
}

fr_dtype fr_aten_dtype(int64_t number) { return type_numbered(number)->dtype; }

fr_dtype fr_aten_part_dtype(int64_t number) {
  enum { COMPLEX32 = 8, COMPLEX128 = 10, HALF = 5 }; // both run from narrow to wide
  return fr_aten_dtype(number >= COMPLEX32 && number <= COMPLEX128 ? number - COMPLEX32 + HALF
                                                                   : -1);
}

const char *fr_aten_missing_type(int64_t number) { return type_numbered(number)->missing; }

int64_t fr_aten_dtype_number(fr_dtype dtype) {
  int64_t number = 0;
  while (is_listed(number) && by_number[number].dtype != dtype) number++;
  return number;
}

fr_value fr_aten_convert(fr_builder *b, fr_value x, fr_dtype dtype) {
  bool saturates = dtype == FR_F8E4M3FN && x->dtype != dtype;
  return saturates ? fr_saturating_cast(b, x, dtype) : fr_cast(b, x, dtype);
}

static int kind_of(fr_dtype dtype) { return fr_is_float(dtype) ? 2 : dtype != FR_BOOL; }

fr_dtype fr_aten_common_type(fr_dtype x, fr_dtype y) {
  if (!x) return y;
  if (!y || x == y) return x;
  if (kind_of(x) != kind_of(y)) return kind_of(x) > kind_of(y) ? x : y;
  if (fr_dtype_bits(x) < fr_dtype_bits(y)) return fr_aten_common_type(y, x);
  bool is_wider = fr_dtype_bits(x) > fr_dtype_bits(y);
  if (fr_is_float(x)) return is_wider ? x : FR_F32;
  if (is_wider && (fr_is_signed(x) || !fr_is_signed(y))) return x;
  return fr_dtype_bits(x) == 8 ? FR_I16 : fr_dtype_bits(x) == 16 ? FR_I32 : FR_I64;
}

static fr_dtype outrank(fr_dtype higher, fr_dtype lower) {
  if (!higher || (lower && kind_of(lower) > kind_of(higher))) return lower;
  return higher;
}

typedef struct {
  fr_dtype with_axes, without_axes, numbers;
} ranked_types;

static void note_type(const fr_aten_op *op, ranked_types *types, fr_aten_value value) {
  if (value.kind == FR_ATEN_LIST) {
    for (int i = 0; i < value.count; i++) note_type(op, types, value.items[i]);
  } else if (value.kind == FR_ATEN_TENSOR) {
    fr_dtype *type = value.tensor->shape.rank ? &types->with_axes : &types->without_axes;
    *type = fr_aten_common_type(*type, value.tensor->storage->elements->dtype);
  } else if (value.kind == FR_ATEN_BOOL || value.kind == FR_ATEN_INT) {
    types->numbers =
        fr_aten_common_type(types->numbers, value.kind == FR_ATEN_INT ? FR_I64 : FR_BOOL);
  } else if (value.kind == FR_ATEN_FLOAT) {
    types->numbers = fr_aten_default_float(op);
  }
}

fr_dtype fr_aten_working_dtype(const fr_aten_op *op) {
  if (op->row->promotion == FR_ATEN_EXACT || !op->dtype) return op->dtype;
  return op->dtype == FR_BOOL ? FR_U8 : fr_compute_dtype(op->dtype);
}

void fr_aten_promote(fr_aten_op *op) {
  static const ranked_types no_types;
  ranked_types types = no_types;
  FR_EACH (argument, &op->arguments)
    if (argument->is_operand) note_type(op, &types, argument->value);
  op->dtype = outrank(types.with_axes, outrank(types.without_axes, types.numbers));
  if (op->dtype && op->row->promotion == FR_ATEN_TO_FLOAT && !fr_is_float(op->dtype))
    op->dtype = fr_aten_default_float(op);
  FR_EACH (argument, &op->arguments) {
    fr_aten_kind kind = argument->value.kind;
    if (!argument->is_operand || kind == FR_ATEN_NONE || kind == FR_ATEN_LIST) continue;
    fr_value x = fr_aten_read(op->b, argument->value);
    if (op->b->status == FR_OK) argument->converted = fr_cast(op->b, x, fr_aten_working_dtype(op));
  }
}
