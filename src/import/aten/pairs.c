// pairs.c: the storage of a complex tensor, in which each imaginary part follows its real part.
#include "import/aten/arguments.h"
#include "ops/views.h"

static const fr_aten_value poison = {.kind = FR_ATEN_POISON};

static fr_aten_value keep(fr_builder *b, const fr_aten_tensor *tensor) {
  return (fr_aten_value){FR_ATEN_TENSOR, .tensor = FR_COPY(b->arena, fr_aten_tensor, tensor, 1)};
}

static bool are_interleaved(const fr_aten_tensor *re, const fr_aten_tensor *im) {
  return re->storage == im->storage &&
         (fr_is_empty(&re->shape) || fr_plus(re->address, 1) == im->address);
}

static fr_aten_value complex_of(fr_builder *b, fr_aten_tensor *re, fr_aten_tensor *im) {
  return keep(b, &(fr_aten_tensor){re->storage, re->shape, re->address, .is_view = true,
                                   .parts = {re, im}});
}

fr_aten_value fr_aten_join_parts(fr_builder *b, fr_aten_value re, fr_aten_value im) {
  if (re.kind == FR_ATEN_TENSOR && im.kind == FR_ATEN_TENSOR &&
      are_interleaved(re.tensor, im.tensor))
    return complex_of(b, re.tensor, im.tensor);
  fr_value first = fr_aten_read(b, re);
  return fr_aten_new_complex(b, (fr_complex){first, fr_aten_read(b, im)});
}

fr_aten_value fr_aten_as_complex(fr_builder *b, fr_aten_value pairs) {
  fr_value x = fr_aten_read(b, pairs);
  int last = x->shape.rank - 1;
  fr_require(b, last < 0 ? fr_size(b, 0) : fr_equal(x->shape.dim[last], 2),
             "a last axis of size 2 must hold the parts of complex numbers", NULL, NULL);
  if (!fr_need_float(b, x)) return poison;
  fr_value stand_in = fr_aten_stand_in(b, pairs.tensor);
  fr_aten_value re = fr_aten_view(b, pairs.tensor, fr_pick(b, stand_in, last, fr_size(b, 0)));
  fr_aten_value im = fr_aten_view(b, pairs.tensor, fr_pick(b, stand_in, last, fr_size(b, 1)));
  if (b->status != FR_OK) return poison;
  return are_interleaved(re.tensor, im.tensor) ? complex_of(b, re.tensor, im.tensor)
                                               : fr_aten_as_complex(b, fr_aten_new_tensor(b, x));
}

fr_aten_value fr_aten_as_pairs(fr_builder *b, fr_aten_value value) {
  if (!fr_aten_is_complex(value)) return value;
  fr_shape shape = value.tensor->shape;
  fr_expr address = fr_plus(value.tensor->address, fr_axis(shape.rank, fr_size(b, 2)));
  fr_add_dim(b, &shape, fr_size(b, 2));
  return b->status == FR_OK ? fr_aten_view_at(b, value.tensor, &shape, address) : poison;
}

// The parts keep their own values, so the storage is built only if something reads it whole.
fr_aten_value fr_aten_new_complex(fr_builder *b, fr_complex z) {
  fr_aten_value result = fr_aten_as_complex(b, fr_aten_new_tensor(b, fr_complex_pairs(b, z)));
  if (result.kind != FR_ATEN_TENSOR) return result;
  result.tensor->parts[0]->value = fr_broadcast(b, z.re, &result.tensor->shape);
  result.tensor->parts[1]->value = fr_broadcast(b, z.im, &result.tensor->shape);
  return result;
}

static fr_value negate_every_second(fr_builder *b, fr_value x, fr_dtype dtype) {
  (void)dtype;
  fr_shape line = {1, {fr_dim(b, x, -1)}};
  fr_value is_odd = fr_cast(b, fr_iota(b, &line, fr_modulo(fr_axis(0, line.dim[0]), 2)), FR_BOOL);
  return fr_select(b, is_odd, fr_neg(b, x), x);
}

fr_aten_value fr_aten_conjugate(fr_builder *b, fr_aten_value z) {
  fr_complex values = fr_complex_conjugate(b, fr_aten_read_complex(b, z));
  fr_aten_value pairs = fr_aten_as_pairs(b, z);
  if (b->status != FR_OK) return poison;
  fr_aten_value twin = fr_aten_twin(b, pairs.tensor, negate_every_second, values.re->dtype);
  twin = fr_aten_as_complex(b, twin);
  if (twin.kind != FR_ATEN_TENSOR) return twin;
  twin.tensor->storage->is_conjugated = !z.tensor->storage->is_conjugated;
  twin.tensor->parts[0]->value = values.re;
  twin.tensor->parts[1]->value = values.im;
  return twin;
}

fr_aten_value fr_aten_complex_number(fr_builder *b, double re, double im) {
  fr_value first = fr_number(b, FR_F64, re);
  fr_aten_value number = fr_aten_new_complex(b, (fr_complex){first, fr_number(b, FR_F64, im)});
  if (number.kind == FR_ATEN_TENSOR) number.tensor->is_number = true;
  return number;
}

fr_aten_value fr_aten_part(fr_builder *b, const fr_aten_tensor *tensor, int part) {
  return keep(b, tensor->parts[part]);
}

fr_complex fr_aten_read_complex(fr_builder *b, fr_aten_value value) {
  if (!fr_aten_is_complex(value)) {
    fr_value x = fr_aten_read(b, value);
    return (fr_complex){x, fr_broadcast(b, fr_integer(b, x->dtype, 0), &x->shape)};
  }
  fr_value re = fr_aten_read(b, fr_aten_part(b, value.tensor, 0));
  return (fr_complex){re, fr_aten_read(b, fr_aten_part(b, value.tensor, 1))};
}

void fr_aten_assign(fr_builder *b, fr_aten_value target, fr_aten_value source) {
  fr_value x = fr_aten_is_complex(target) ? fr_complex_pairs(b, fr_aten_read_complex(b, source))
                                          : fr_aten_read(b, source);
  target = fr_aten_as_pairs(b, target);
  if (b->status == FR_OK) fr_aten_write(b, target.tensor, x);
}
