// creation.c: the ops that make a tensor from sizes and numbers, and those that copy or convert
// one. A tensor that PyTorch leaves uninitialised holds zeros. Devices mean nothing here.
#include "import/aten/arguments.h"
#include "import/aten/types.h"
#include "ops/arithmetic.h"
#include "ops/indexing.h"

typedef enum { CONTIGUOUS, PRESERVE, CHANNELS_LAST, CHANNELS_LAST_3D } memory_format;

static fr_dtype natural_dtype(const fr_aten_op *op, fr_aten_value number) {
  if (number.kind == FR_ATEN_BOOL) return FR_BOOL;
  return number.kind == FR_ATEN_INT ? FR_I64 : fr_aten_default_float(op);
}

static memory_format format_of(const fr_aten_op *op, memory_format fallback) {
  return fr_has_arg(op, "memory_format") ? (memory_format)fr_arg_integer(op, "memory_format")
                                         : fallback;
}

static fr_aten_order order_for(const fr_aten_tensor *like, memory_format format) {
  if (format == PRESERVE) return fr_aten_order_of(like);
  fr_aten_order order = {0};
  int rank = like->shape.rank;
  for (int k = 0; k < rank; k++)
    order.axis[k] = format == CONTIGUOUS || k == 0 ? k : k + 1 < rank ? k + 1 : 1;
  return order;
}

// Gives x, which has the shape of the first argument, a storage of its own.
static fr_value give_like_self(fr_aten_op *op, fr_value x, memory_format format) {
  const fr_aten_tensor *self = fr_self_tensor(op);
  fr_aten_value result = fr_aten_new_tensor(op->b, x);
  if (!self || result.kind != FR_ATEN_TENSOR) return op->b->poison;
  fr_aten_order order = order_for(self, format);
  fr_aten_lay_out(op->b, result.tensor, &order);
  if (op->row->takes_quantized) {
    result.tensor->scale = self->scale;
    result.tensor->zero_point = self->zero_point;
  }
  return fr_aten_return(op, result);
}

// ---- Filled tensors

// The value is an argument, or else the row's variant.
static fr_value filled(fr_builder *b, const fr_aten_op *op, const fr_shape *shape, fr_dtype dtype) {
  dtype = fr_arg_dtype(op, "dtype", dtype);
  fr_value value = fr_arg_as(op, "fill_value", dtype);
  return fr_broadcast(b, value ? value : fr_integer(b, dtype, op->row->variant), shape);
}

static fr_value full(fr_builder *b, fr_aten_op *op) {
  fr_shape shape = fr_arg_shape(op, "size");
  return filled(b, op, &shape, natural_dtype(op, fr_arg(op, "fill_value")));
}

static fr_value new_full(fr_builder *b, fr_aten_op *op) {
  fr_shape shape = fr_arg_shape(op, "size");
  return filled(b, op, &shape, fr_self(op)->dtype);
}

static fr_value full_like(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  return give_like_self(op, filled(b, op, &x->shape, x->dtype), format_of(op, PRESERVE));
}

static fr_value empty_strided(fr_builder *b, fr_aten_op *op) {
  fr_shape shape = fr_arg_shape(op, "size");
  const fr_expr *strides = fr_arg_each(op, "stride", shape.rank);
  fr_expr address = fr_size(b, 0), last = fr_size(b, 0);
  for (int k = 0; k < shape.rank; k++) {
    address = fr_plus(address, fr_times(fr_axis(k, shape.dim[k]), strides[k]));
    last = fr_plus(last, fr_times(fr_greatest(fr_minus(shape.dim[k], 1), 0), strides[k]));
  }
  fr_shape whole = {1, {fr_checked_size(b, fr_plus(last, 1))}};
  fr_dtype dtype = fr_has_arg(op, "self") ? fr_self(op)->dtype : fr_aten_default_float(op);
  fr_aten_value storage = fr_aten_new_tensor(b, filled(b, op, &whole, dtype));
  if (storage.kind != FR_ATEN_TENSOR) return b->poison;
  return fr_aten_return(op, fr_aten_view_at(b, storage.tensor, &shape, address));
}

// The variant says whether it keeps the number's own type. A float is then as wide as declared.
static fr_value scalar_tensor(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  bool keeps_type = op->row->variant && !(fr_is_float(x->dtype) && op->seen.dtype);
  return fr_cast(b, x,
                 fr_arg_dtype(op, "dtype", keeps_type ? x->dtype : fr_aten_default_float(op)));
}

static fr_value stack_numbers(fr_builder *b, const fr_aten_op *op, fr_aten_value data,
                              fr_dtype *natural) {
  if (data.kind != FR_ATEN_LIST) {
    *natural = natural_dtype(op, data);
    return fr_aten_read(b, data);
  }
  if (data.count == 0) return fr_size_vector(b, NULL, 0);
  fr_value *pieces = FR_NEW(b->arena, fr_value, data.count);
  for (int i = 0; i < data.count; i++)
    pieces[i] = fr_insert_axis(b, stack_numbers(b, op, data.items[i], natural), 0);
  return fr_concat(b, pieces, data.count, 0);
}

static fr_value tensor_of_numbers(fr_builder *b, fr_aten_op *op) {
  fr_dtype natural = fr_aten_default_float(op);
  fr_value x = stack_numbers(b, op, fr_arg(op, "data"), &natural);
  return fr_cast(b, x, fr_arg_dtype(op, "dtype", natural));
}

// ---- Sequences

// For an integer type, the first element and the step are rounded, and their number is not. The
// variant says whether the end is included.
static fr_value arange(fr_builder *b, fr_aten_op *op) {
  static const char *const names[] = {"start", "end", "step"};
  bool has_float = op->row->variant;
  for (int i = 0; i < 3; i++) has_float |= fr_arg(op, names[i]).kind == FR_ATEN_FLOAT;
  fr_value bounds[3];
  for (int i = 0; i < 3; i++) {
    fr_dtype exact = has_float ? FR_F64 : FR_I64;
    bounds[i] =
        fr_has_arg(op, names[i]) ? fr_arg_as(op, names[i], exact) : fr_integer(b, exact, i > 0);
  }
  fr_dtype dtype = fr_arg_dtype(op, "dtype", has_float ? fr_aten_default_float(op) : FR_I64);
  if (op->row->variant) {
    fr_value steps = fr_floor(b, fr_div(b, fr_sub(b, bounds[1], bounds[0]), bounds[2]));
    bounds[1] = fr_add(b, bounds[0], fr_mul(b, fr_shift(b, steps, 0.5), bounds[2]));
  }
  fr_value x = fr_range(b, bounds[0], bounds[1], bounds[2]);
  if (has_float && !fr_is_float(dtype)) {
    x = fr_positions(b, 1, 0, fr_dim(b, x, 0));
    x = fr_mul(b, x, fr_cast(b, bounds[2], FR_I64));
    x = fr_add(b, x, fr_cast(b, bounds[0], FR_I64));
  }
  return fr_cast(b, x, dtype);
}

static fr_value iota(fr_builder *b, fr_aten_op *op) {
  fr_shape shape = {1, {fr_checked_size(b, fr_arg_size(op, "length"))}};
  fr_expr formula = fr_times(fr_axis(0, shape.dim[0]), fr_arg_size(op, "step"));
  fr_value x = fr_iota(b, &shape, fr_plus(formula, fr_arg_size(op, "start")));
  return fr_cast(b, x, fr_arg_dtype(op, "dtype", FR_I64));
}

// Each half starts from its own end. For an integer type the ends are rounded first.
static fr_value linspace(fr_builder *b, fr_aten_op *op) {
  fr_expr steps = fr_checked_size(b, fr_arg_size(op, "steps"));
  fr_dtype dtype = fr_arg_dtype(op, "dtype", fr_aten_default_float(op));
  fr_value start = fr_arg_as(op, "start", FR_F64), end = fr_arg_as(op, "end", FR_F64);
  if (!fr_is_float(dtype) && !fr_is(steps, 1)) start = fr_unary(b, FR_TRUNC, start);
  if (!fr_is_float(dtype)) end = fr_unary(b, FR_TRUNC, end);
  fr_value gaps = fr_size_as(b, fr_greatest(fr_minus(steps, 1), 1), FR_F64);
  fr_value step = fr_div(b, fr_sub(b, end, start), gaps);
  fr_value up = fr_cast(b, fr_positions(b, 1, 0, steps), FR_F64), down = fr_sub(b, gaps, up);
  start = fr_add(b, start, fr_mul(b, step, up));
  end = fr_sub(b, end, fr_mul(b, step, down));
  fr_value x = fr_select(b, fr_lt(b, up, down), start, end);
  if (fr_has_arg(op, "base")) x = fr_binary(b, FR_POW, fr_arg_as(op, "base", FR_F64), x);
  return fr_cast(b, x, dtype);
}

static fr_value shape_as_tensor(fr_builder *b, fr_value x) {
  return fr_size_vector(b, x->shape.dim, x->shape.rank);
}

static fr_value eye(fr_builder *b, fr_aten_op *op) {
  fr_expr rows = fr_checked_size(b, fr_arg_size(op, "n")), zero = fr_size(b, 0);
  fr_expr columns = fr_has_arg(op, "m") ? fr_checked_size(b, fr_arg_size(op, "m")) : rows;
  return fr_cast(b, fr_band(b, rows, columns, zero, zero),
                 fr_arg_dtype(op, "dtype", fr_aten_default_float(op)));
}

// The variant says whether it is the upper one.
static fr_value triangle_indices(fr_builder *b, fr_aten_op *op) {
  fr_expr rows = fr_checked_size(b, fr_arg_size(op, "row")), edge = fr_arg_size(op, "offset");
  fr_expr columns = fr_checked_size(b, fr_arg_size(op, "col"));
  fr_value band =
      fr_band(b, rows, columns, op->row->variant ? edge : NULL, op->row->variant ? NULL : edge);
  return fr_cast(b, fr_nonzero(b, band), fr_arg_dtype(op, "dtype", FR_I64));
}

// ---- Copies and conversions

static fr_value clone(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op);
  x = fr_aten_convert(b, x, fr_arg_dtype(op, "dtype", x->dtype));
  return give_like_self(op, x, format_of(op, PRESERVE));
}

// The tensor itself, if it is as asked already. The variant is the default memory format.
static fr_value convert(fr_builder *b, fr_aten_op *op) {
  const fr_aten_tensor *self = fr_self_tensor(op);
  if (!self) return b->poison;
  fr_value x = fr_self(op), other = fr_arg_tensor(op, "other");
  fr_dtype dtype = fr_arg_dtype(op, "dtype", other ? other->dtype : x->dtype);
  memory_format format = format_of(op, (memory_format)op->row->variant);
  fr_aten_order order = order_for(self, format);
  bool is_laid_out = format == PRESERVE || fr_aten_is_dense_in(b, self, &order);
  if (dtype == x->dtype && is_laid_out && !fr_arg_flag(op, "copy"))
    return fr_aten_return(op, op->arguments.items[0].value);
  return give_like_self(op, fr_aten_convert(b, x, dtype), format);
}

static fr_value is_contiguous(fr_builder *b, fr_aten_op *op) {
  const fr_aten_tensor *self = fr_self_tensor(op);
  if (!self) return b->poison;
  fr_aten_order order = order_for(self, format_of(op, CONTIGUOUS));
  bool is_dense = fr_is_empty(&self->shape) || fr_aten_is_dense_in(b, self, &order);
  return fr_aten_return(op, fr_aten_bool(fr_size(b, is_dense)));
}

static fr_value copy(fr_builder *b, fr_aten_op *op) {
  fr_value x = fr_self(op), source = fr_arg_as(op, "src", x->dtype);
  while (source->shape.rank > x->shape.rank) source = fr_drop_axes(b, source, fr_only_axis(0));
  return give_like_self(op, fr_broadcast(b, source, &x->shape), PRESERVE);
}

static fr_value same_bits(fr_builder *b, fr_value x, fr_dtype dtype) {
  return dtype == FR_BOOL || x->dtype == FR_BOOL ? fr_cast(b, x, dtype) : fr_bitcast(b, x, dtype);
}

static fr_dtype unsigned_of_width(int bits) {
  return bits == 8 ? FR_U8 : bits == 16 ? FR_U16 : bits == 32 ? FR_U32 : FR_U64;
}

// Between two widths the last axis grows or shrinks, and the low bits come first.
static fr_value reinterpret(fr_builder *b, fr_value x, fr_dtype dtype) {
  int from = fr_dtype_bits(x->dtype), to = fr_dtype_bits(dtype), rank = x->shape.rank;
  if (from == to) return same_bits(b, x, dtype);
  if (!fr_need_rank(b, x, 1, FR_MAX_RANK - 1, "the input")) return b->poison;
  int narrow = from < to ? from : to, wide = from + to - narrow;
  x = fr_cast(b, same_bits(b, x, unsigned_of_width(from)), unsigned_of_width(wide));
  fr_value shifts = fr_scale(b, fr_positions(b, 1, 0, fr_size(b, wide / narrow)), narrow);
  shifts = fr_cast(b, shifts, x->dtype);
  if (from > to) {
    x = fr_binary(b, FR_SHR, fr_insert_axis(b, x, rank), shifts);
  } else {
    x = fr_split_axis(b, x, rank - 1, fr_over(fr_dim(b, x, -1), wide / narrow));
    x = fr_reduce(b, fr_binary(b, FR_SHL, x, shifts), fr_only_axis(rank), FR_COMBINE_ADD);
  }
  x = fr_cast(b, fr_merge_axes(b, x, rank - 1, rank + 1), unsigned_of_width(to));
  return same_bits(b, x, dtype);
}

static fr_value view_as_type(fr_builder *b, fr_aten_op *op) {
  fr_dtype dtype = fr_arg_dtype(op, "dtype", fr_self(op)->dtype);
  fr_aten_tensor *self = fr_self_tensor(op);
  return self ? fr_aten_return(op, fr_aten_twin(b, self, reinterpret, dtype)) : b->poison;
}

#define OPTIONS "dtype?, layout?, device?, pin_memory?"
#define LIKE OPTIONS ", memory_format?"
#define COPYING "non_blocking?, copy?, memory_format?"

const fr_aten_row fr_aten_creation[] = {
    {"zeros", "size, " OPTIONS, .lower = full},
    {"ones", "size, " OPTIONS, .lower = full, .variant = 1},
    {"empty.memory_format", "size, " LIKE, .lower = full},
    {"empty_permuted", "size, physical_layout, " OPTIONS, .lower = full},
    {"full", "size, fill_value, " OPTIONS, .lower = full},
    {"new_zeros new_empty", "self, size, " OPTIONS, .lower = new_full},
    {"new_ones", "self, size, " OPTIONS, .lower = new_full, .variant = 1},
    {"new_full", "self, size, fill_value, " OPTIONS, .lower = new_full},
    {"zeros_like empty_like", "self, " LIKE, .lower = full_like},
    {"ones_like", "self, " LIKE, .lower = full_like, .variant = 1},
    {"full_like", "self, fill_value, " LIKE, .lower = full_like},
    {"fill.Scalar fill.Tensor", "self, fill_value|value", .lower = full_like},
    {"zero", "self", .lower = full_like},
    {"empty_strided", "size, stride, " OPTIONS, .lower = empty_strided},
    {"new_empty_strided", "self, size, stride, " OPTIONS, .lower = empty_strided},
    {"scalar_tensor", "s, " OPTIONS, .lower = scalar_tensor},
    {"tensor tensor.int tensor.float tensor.bool", "data|t, dtype?, device?, requires_grad?",
     .lower = tensor_of_numbers},
    {"prim.NumToTensor.Scalar prim.NumToTensor.bool", "a", .lower = scalar_tensor, .variant = true},

    {"arange", "end, " OPTIONS, .lower = arange},
    {"arange.start", "start, end, " OPTIONS, .lower = arange},
    {"arange.start_step", "start, end, step=1, " OPTIONS, .lower = arange},
    {"range.step", "start, end, step=1, " OPTIONS, .lower = arange, .variant = true},
    {"range", "start, end, " OPTIONS, .lower = arange, .variant = true},
    {"_shape_as_tensor", "self", .unary = shape_as_tensor},
    {"prims.iota", "length, start, step, dtype, device, requires_grad", .lower = iota},
    {"linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor",
     "start, end, steps, " OPTIONS, .lower = linspace},
    {"logspace logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor",
     "start, end, steps, base=10.0, " OPTIONS, .lower = linspace},
    {"eye", "n, " OPTIONS, .lower = eye},
    {"eye.m", "n, m, " OPTIONS, .lower = eye},
    {"tril_indices", "row, col, offset=0, " OPTIONS, .lower = triangle_indices},
    {"triu_indices", "row, col, offset=0, " OPTIONS, .lower = triangle_indices, .variant = true},

    {"clone _lazy_clone", "self, memory_format?", .lower = clone, .takes_quantized = true},
    {"_to_copy", "self, " OPTIONS ", non_blocking?, memory_format?", .lower = clone},
    {"prims.convert_element_type", "a, dtype", .lower = clone},
    {"contiguous", "self, memory_format?", .lower = convert, .variant = CONTIGUOUS,
     .takes_quantized = true},
    {"to.dtype", "self, dtype, " COPYING, .lower = convert, .variant = PRESERVE},
    {"to.device", "self, device, dtype, " COPYING, .lower = convert, .variant = PRESERVE},
    {"to.dtype_layout", "self, " OPTIONS ", " COPYING, .lower = convert, .variant = PRESERVE},
    {"to.other", "self, other, " COPYING, .lower = convert, .variant = PRESERVE},
    {"to.prim_Device", "self, device?, dtype?, non_blocking?, copy?", .lower = convert,
     .variant = PRESERVE},
    {"chalf", "self, memory_format?, dtype=8", .lower = convert, .variant = PRESERVE},
    {"type_as", "self, other", .lower = convert, .variant = PRESERVE},
    {"is_contiguous is_contiguous.memory_format sym_is_contiguous", "self, memory_format?",
     .lower = is_contiguous},
    {"copy", "self, src, non_blocking?", .lower = copy},
    {"view.dtype", "self, dtype", .lower = view_as_type},
    {0},
};
