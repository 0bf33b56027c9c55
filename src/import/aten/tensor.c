// tensor.c: addresses are formulas, so one rule serves every view, strided or not.
#include "import/aten/tensor.h"

#include "graph/prove.h"
#include "import/aten/arguments.h"
#include "import/aten/types.h"
#include "ops/views.h"

static fr_aten_order row_major(void) {
  fr_aten_order order;
  for (int k = 0; k < FR_MAX_RANK; k++) order.axis[k] = k;
  return order;
}

static fr_expr dense_address(fr_builder *b, const fr_shape *shape, const fr_aten_order *order) {
  fr_expr address = fr_size(b, 0);
  for (int k = 0; k < shape->rank; k++) {
    int axis = order->axis[k];
    address = fr_plus(fr_times(address, shape->dim[axis]), fr_axis(axis, shape->dim[axis]));
  }
  return address;
}

static fr_aten_value keep(fr_builder *b, fr_aten_tensor tensor) {
  if (b->status != FR_OK) return (fr_aten_value){.kind = FR_ATEN_POISON};
  return (fr_aten_value){FR_ATEN_TENSOR, .tensor = FR_COPY(b->arena, fr_aten_tensor, &tensor, 1)};
}

fr_aten_value fr_aten_new_tensor(fr_builder *b, fr_value x) {
  if (x->op == FR_POISON) return (fr_aten_value){.kind = FR_ATEN_POISON};
  fr_aten_storage *storage = FR_NEW(b->arena, fr_aten_storage, 1);
  *storage = (fr_aten_storage){x, .region = b->region};
  fr_aten_order order = row_major();
  return keep(b,
              (fr_aten_tensor){storage, x->shape, dense_address(b, &x->shape, &order), .value = x});
}

// ---- Layouts

bool fr_aten_is_at_most_1(fr_expr size) {
  return fr_is_constant(size) ? size->constant == 1
                              : fr_proves(NULL, fr_plus(fr_times(size, -1), 1));
}

fr_expr fr_aten_stride_of(const fr_aten_tensor *tensor, int axis) {
  fr_expr index = fr_axis(axis, tensor->shape.dim[axis]);
  return fr_is_constant(index) ? index : fr_slope(tensor->address, index);
}

bool fr_aten_is_strided(const fr_aten_tensor *tensor) {
  for (int k = 0; k < tensor->shape.rank; k++) {
    fr_expr stride = fr_aten_stride_of(tensor, k);
    if (!stride || stride->has_variable) return false;
  }
  return true;
}

fr_aten_order fr_aten_order_by(const int64_t *strides, int rank) {
  fr_aten_order order = row_major();
  for (int i = 0; i < rank; i++) {
    for (int j = i + 1; j < rank; j++) {
      int outer = order.axis[i], inner = order.axis[j];
      if (strides[outer] == 0 || strides[outer] >= strides[inner]) continue;
      order.axis[i] = inner;
      order.axis[j] = outer;
    }
  }
  return order;
}

fr_aten_order fr_aten_order_of(const fr_aten_tensor *tensor) {
  if (!fr_aten_is_strided(tensor)) return row_major();
  int64_t strides[FR_MAX_RANK];
  for (int k = 0; k < tensor->shape.rank; k++) strides[k] = fr_likely(fr_aten_stride_of(tensor, k));
  return fr_aten_order_by(strides, tensor->shape.rank);
}

void fr_aten_lay_out(fr_builder *b, fr_aten_tensor *tensor, const fr_aten_order *order) {
  fr_expr address = dense_address(b, &tensor->shape, order);
  if (address == tensor->address || tensor->parts[0]) return;
  fr_value x = fr_aten_read(b, (fr_aten_value){FR_ATEN_TENSOR, .tensor = tensor});
  tensor->address = address;
  tensor->storage->elements = fr_transpose(b, x, order->axis);
}

bool fr_aten_is_dense_in(fr_builder *b, const fr_aten_tensor *tensor, const fr_aten_order *order) {
  return !fr_minus(tensor->address, dense_address(b, &tensor->shape, order))->has_variable;
}

fr_expr fr_aten_offset_of(fr_builder *b, const fr_aten_tensor *tensor) {
  fr_expr origin[FR_MAX_RANK];
  for (int k = 0; k < FR_MAX_RANK; k++) origin[k] = fr_size(b, 0);
  return fr_at_index(tensor->address, origin);
}

// ---- Reading and writing

static bool is_in_reach(const fr_builder *b, const fr_region *wanted) {
  const fr_region *region = b->region;
  while (region && region != wanted) region = region->parent;
  return region != NULL;
}

static fr_value read_storage(fr_builder *b, const fr_aten_tensor *tensor) {
  fr_value elements = tensor->storage->elements;
  fr_expr map[FR_MAX_RANK], count = fr_shape_count(b->pool, &elements->shape);
  if (fr_is_empty(&tensor->shape))
    return fr_broadcast(b, fr_integer(b, elements->dtype, 0), &tensor->shape);
  fr_bound_map(b, &(fr_shape){1, {count}}, &tensor->shape, &tensor->address, map);
  fr_unflatten_index(&elements->shape, map[0], map);
  return fr_view(b, elements, &tensor->shape, map);
}

static fr_value read_tensor(fr_builder *b, fr_aten_tensor *tensor) {
  if (tensor->value && tensor->writes == tensor->storage->writes &&
      is_in_reach(b, tensor->value->region))
    return tensor->value;

  fr_value x = read_storage(b, tensor);
  if (b->status != FR_OK) return b->poison;
  tensor->writes = tensor->storage->writes;
  return tensor->value = x;
}

fr_value fr_aten_read(fr_builder *b, fr_aten_value value) {
  switch (value.kind) {
  case FR_ATEN_TENSOR:
    if (!fr_aten_is_complex(value)) return read_tensor(b, value.tensor);
    return fr_reject(b, FR_UNSUPPORTED, "a complex tensor is not supported here");
  case FR_ATEN_BOOL: return fr_cast(b, fr_size_scalar(b, value.integer), FR_BOOL);
  case FR_ATEN_INT: return fr_size_scalar(b, value.integer);
  case FR_ATEN_FLOAT: return value.computed ? value.computed : fr_number(b, FR_F64, value.number);
  case FR_ATEN_POISON: return b->poison;
  case FR_ATEN_UNSUPPORTED:
    return fr_reject(b, FR_UNSUPPORTED, "the type %s is not supported", value.string);
  default:
    return fr_reject(b, FR_INVALID, "a tensor or a number is needed, not %s",
                     fr_aten_type_of(b, value));
  }
}

static void write_twins(fr_builder *b, fr_aten_storage *storage) {
  storage->is_being_written = true;
  FR_EACH (pair, &storage->twins) {
    const fr_aten_storage *other = pair->other->storage;
    if (other->is_being_written || !is_in_reach(b, other->region)) continue;
    fr_aten_write(b, pair->other,
                  pair->translate(b, read_tensor(b, pair->own), other->elements->dtype));
  }
  storage->is_being_written = false;
}

void fr_aten_write(fr_builder *b, fr_aten_tensor *tensor, fr_value x) {
  fr_aten_storage *storage = tensor->storage;
  fr_value old = storage->elements, new;
  if (storage->region != b->region)
    fr_reject(b, FR_UNSUPPORTED, "a branch or a loop changes a tensor from outside it in place");
  x = fr_broadcast(b, fr_aten_convert(b, x, old->dtype), &tensor->shape);
  if (b->status != FR_OK || fr_is_empty(&tensor->shape)) return;
  fr_aten_order order = fr_aten_order_of(tensor);
  bool covers_storage =
      tensor->address == dense_address(b, &tensor->shape, &order) &&
      fr_shape_count(b->pool, &tensor->shape) == fr_shape_count(b->pool, &old->shape);
  if (covers_storage) {
    new = fr_transpose(b, x, order.axis);
  } else {
    fr_expr map[FR_MAX_RANK];
    fr_unflatten_index(&old->shape, tensor->address, map);
    new = fr_scatter(b, old, x, map, NULL, FR_COMBINE_REPLACE);
  }
  if (b->status != FR_OK) return;
  storage->elements = new;
  storage->writes++;
  // A scatter into a part merges with the one into the whole, and would only be a copy to read.
  tensor->value = covers_storage || x->op != FR_SCATTER ? x : NULL;
  tensor->writes = storage->writes;
  write_twins(b, storage);
}

bool fr_aten_was_written(fr_aten_value value) {
  return value.kind == FR_ATEN_TENSOR && value.tensor->storage->writes > 0;
}

void fr_aten_write_back(fr_builder *b, fr_value parameter, fr_aten_value input) {
  if (!fr_aten_was_written(input)) return;
  if (input.tensor->first_window) input.tensor = input.tensor->first_window;
  fr_write_parameter(b, parameter, fr_aten_read(b, fr_aten_as_pairs(b, input)));
}

// ---- Views and copies

fr_value fr_aten_stand_in(fr_builder *b, const fr_aten_tensor *tensor) {
  fr_value zeros = fr_broadcast(b, fr_number(b, FR_F32, 0), &tensor->shape);
  b->is_literal = true;
  fr_value stand_in = fr_copy(b, zeros);
  b->is_literal = false;
  return stand_in;
}

// Takes the same views of x that `view` is of a stand-in.
static fr_value repeat_views(fr_builder *b, fr_value view, fr_value x) {
  if (fr_is_empty(&view->shape)) return fr_broadcast(b, fr_integer(b, x->dtype, 0), &view->shape);
  if (view->op != FR_VIEW) return x;
  fr_value operand = repeat_views(b, view->in[0], x);
  if (b->status != FR_OK) return b->poison;
  return fr_emit(b,
                 &(fr_node){FR_VIEW, x->dtype, view->shape, 1, &operand, .is.map = view->is.map});
}

// Reading at an address guards it anew.
static fr_expr without_guard(fr_expr atom, void *unused) {
  return atom->kind == FR_EXPR_WITHIN ? fr_rewrite_atoms(atom->a, without_guard, unused) : NULL;
}

static fr_expr address_through(fr_builder *b, fr_value view, fr_expr address) {
  if (fr_is_empty(&view->shape)) return fr_size(b, 0);
  if (view->op != FR_VIEW) return address;
  address = fr_at_index(address_through(b, view->in[0], address), view->is.map);
  return fr_recombine(fr_rewrite_atoms(address, without_guard, NULL));
}

static fr_value view_of_parameter(fr_builder *b, fr_value view, fr_value x, const fr_shape *shape) {
  return !x || x->shape.rank == 0 ? x : repeat_views(b, view, fr_broadcast(b, x, shape));
}

fr_aten_value fr_aten_view(fr_builder *b, fr_aten_tensor *base, fr_value view) {
  fr_aten_tensor tensor = {base->storage, view->shape, address_through(b, view, base->address),
                           .is_view = true, .writes = base->storage->writes};
  tensor.value = repeat_views(b, view, read_tensor(b, base));
  tensor.scale = view_of_parameter(b, view, base->scale, &base->shape);
  tensor.zero_point = view_of_parameter(b, view, base->zero_point, &base->shape);
  return keep(b, tensor);
}

fr_aten_value fr_aten_view_at(fr_builder *b, const fr_aten_tensor *base, const fr_shape *shape,
                              fr_expr address) {
  fr_aten_tensor tensor = {base->storage, *shape, address, .is_view = true};
  read_tensor(b, &tensor);
  return keep(b, tensor);
}

// Between two widths only the last axis changes, and its stride is 1.
static fr_expr twin_address(fr_builder *b, const fr_aten_tensor *base, const fr_shape *shape,
                            int from, int to) {
  if (from == to) return base->address;
  fr_expr index[FR_MAX_RANK];
  int last = shape->rank - 1;
  fr_identity_index(shape, index);
  index[last] = fr_size(b, 0);
  fr_expr start = fr_at_index(base->address, index);
  start = from > to ? fr_times(start, from / to) : fr_over(start, to / from);
  return fr_plus(start, fr_axis(last, shape->dim[last]));
}

fr_aten_value fr_aten_twin(fr_builder *b, fr_aten_tensor *base, fr_aten_translation *translate,
                           fr_dtype dtype) {
  fr_value x = translate(b, read_tensor(b, base), dtype);
  if (b->status != FR_OK || fr_is_empty(&x->shape)) return fr_aten_new_tensor(b, x);
  fr_value line = fr_as_line(b, base->storage->elements, 1, 0);
  int from = fr_dtype_bits(line->dtype), to = fr_dtype_bits(dtype);
  if (to > from) {
    fr_expr none = fr_size(b, 0), spare = fr_modulo(fr_minus(none, fr_dim(b, line, 0)), to / from);
    line = fr_pad(b, line, &none, &spare, fr_integer(b, line->dtype, 0));
  }
  fr_aten_value twin = fr_aten_new_tensor(b, translate(b, line, dtype));
  if (twin.kind != FR_ATEN_TENSOR) return twin;
  fr_aten_storage *storage = twin.tensor->storage;
  storage->is_conjugated = base->storage->is_conjugated;
  *twin.tensor = (fr_aten_tensor){storage, x->shape, twin_address(b, base, &x->shape, from, to),
                                  .is_view = true, .value = x};
  // These are copies, since an op such as t_ changes a tensor's window.
  fr_aten_tensor *old = FR_COPY(b->arena, fr_aten_tensor, base, 1);
  fr_aten_tensor *new = FR_COPY(b->arena, fr_aten_tensor, twin.tensor, 1);
  FR_PUSH(b->arena, &base->storage->twins, (fr_aten_twins){old, new, translate});
  FR_PUSH(b->arena, &storage->twins, (fr_aten_twins){new, old, translate});
  return twin;
}

fr_aten_value fr_aten_clone(fr_builder *b, fr_aten_tensor *tensor) {
  fr_aten_value value = {FR_ATEN_TENSOR, .tensor = tensor};
  if (fr_aten_is_complex(value)) return fr_aten_new_complex(b, fr_aten_read_complex(b, value));
  fr_aten_value copy = fr_aten_new_tensor(b, read_tensor(b, tensor));
  if (copy.kind != FR_ATEN_TENSOR) return copy;
  copy.tensor->scale = tensor->scale;
  copy.tensor->zero_point = tensor->zero_point;
  return copy;
}

fr_aten_value fr_aten_clone_storage(fr_builder *b, const fr_aten_tensor *tensor) {
  fr_aten_tensor copy = *tensor;
  copy.storage = FR_NEW(b->arena, fr_aten_storage, 1);
  *copy.storage =
      (fr_aten_storage){tensor->storage->elements, b->region, .writes = tensor->storage->writes};
  copy.is_view = true;
  return keep(b, copy);
}
